#include "aggregator/resolve/compilers/build.h"

#include "aggregator/resolve/compilers/context_names.h"
#include "aggregator/resolve/compilers/names.h"

#include <sys/param.h>

struct builder {
    struct source_keys *source_keys;
    struct linked_profile *linked;
    struct context_names names;
    // Several contexts may have one record, and a line's count is the largest of its instructions'
    // sums. So they are first summed here, by the record's number, the address and the key.
    struct trace_table sums;
    struct u64_map numbers; // of records, in `summed`
    record_list summed;
    run_list runs;
    executed_list executed;
};

static void count_line(struct builder *builder, const struct executed *instruction)
{
    struct source_keys *source_keys = builder->source_keys;
    struct source_place place = debug_info_place(source_keys->lines, instruction->address);
    struct record *record =
        context_names_record(&builder->names, instruction->address, place.scope);
    if (!record)
        return;
    record->total += instruction->count;
    uint64_t *number = &u64_map_insert(&builder->numbers, (uintptr_t)record)->count;
    if (!*number) {
        vector_push(&builder->summed, record);
        *number = builder->summed.count;
    }
    trace_table_add(&builder->sums,
                    (struct trace_key){{*number},
                                       {instruction->address.v},
                                       {source_keys_position(source_keys, place)}},
                    instruction->count * source_keys_copies(source_keys, place), 0);
}

static void count_in(struct record *record, source_key key, uint64_t count, const char *callee)
{
    struct source_line *line = record_line(record, key);
    line->count += count;
    record->total += count;
    record->is_written = true;
    if (callee)
        source_line_add_target(line, callee, count);
}

static void count_probe(struct builder *builder, const struct probe *probe, uint64_t count)
{
    struct source_keys *source_keys = builder->source_keys;
    const struct scope *scope = probe->place.scope;
    if (probe->is_call)
        return; // counted by its branches
    bool is_new = !u64_map_find(&builder->names.records, (uintptr_t)scope);
    struct record *record = context_names_record(&builder->names, probe->address, scope);
    if (!record)
        return;
    for (size_t i = 0; is_new && i < probe_scope(probe)->positions.count; i++)
        record_line(record, source_keys_position(
                                source_keys, (struct source_place){
                                                 scope, probe_scope(probe)->positions.items[i]}));
    count_in(record, source_keys_position(source_keys, probe->place), count, NULL);
    if (probe->place.position.line != PROBE_OF_ENTRY)
        return;
    record->head += count;
    if (source_keys_knows_caller(source_keys, scope) &&
        record->caller != &source_keys->profile->root) {
        record->caller->checksum = scope->caller->checksum;
        count_in(record->caller, record->site, count, record->name);
    }
}

static void count_runs(struct builder *builder)
{
    const struct probe_table *table = &builder->source_keys->probes;
    execution_count(builder->source_keys->flows, &builder->runs, &builder->executed);
    builder->runs.count = 0;
    vector_each (instruction, &builder->executed) {
        if (builder->source_keys->lines)
            count_line(builder, instruction);
        for (size_t i = probe_table_from(table, instruction->address);
             i < table->probes.count && table->probes.items[i].address.v == instruction->address.v;
             i++)
            count_probe(builder, &table->probes.items[i], instruction->count);
    }
}

static void count_call(struct builder *builder, struct context_count call)
{
    struct source_keys *source_keys = builder->source_keys;
    struct site from = linked_site(builder->linked, call.first),
                to = linked_site(builder->linked, call.second);
    const char *callee =
        to.function && !site_offset(to) ? source_keys_callee(source_keys, to.function) : NULL;
    if (!to.function || (source_keys->lines ? !callee : function_is_plt(to.function)))
        return;
    struct source_place place = from.function ? source_keys_call_place(source_keys, from.address)
                                              : (struct source_place){0};
    struct record *caller = context_names_record(&builder->names, from.address, place.scope);
    source_key site = caller ? source_keys_position(source_keys, place) : 0;
    // The compiler would mistake a coroutine's part for the call that starts the coroutine.
    bool is_target = !name_is_of_coroutine_part(to.function->name);
    if (!source_keys->lines) {
        if (caller)
            count_in(caller, site, call.count, is_target ? callee : NULL);
        return;
    }
    if (caller && is_target)
        source_line_add_target(record_line(caller, site), callee, call.count);
    struct record *record = source_profile_callee(
        source_keys->profile, caller ?: &source_keys->profile->root, site, callee);
    record->head += call.count;
    record->is_written = true;
}

// An inlined function is never called, so its first line stands for the calls.
static void infer_inlined_calls(struct source_profile *profile)
{
    for (size_t i = profile->records.count; i-- > 0;) {
        const struct record *record = profile->records.items[i];
        if (!record->is_written || record->head || record->caller == &profile->root)
            continue;
        uint64_t first = record->lines.count ? record->lines.items[0].count : 1;
        count_in(record->caller, record->site, first ?: record->total > 0, record->name);
    }
}

static void count_contexts(struct builder *builder, const struct context_tree *tree)
{
    AUTO_FREE struct trace *ranges = trace_table_sorted(&tree->ranges);
    AUTO_FREE struct trace *calls = trace_table_sorted(&tree->calls);
    size_t range = 0, call = 0;
    for (context_id id = 0; id <= tree->contexts.count; id++) {
        context_names_select(&builder->names, id);
        for (; range < tree->ranges.count && context_count_of(&ranges[range]).context == id;
             range++) {
            struct context_count run = context_count_of(&ranges[range]);
            struct site start = linked_site(builder->linked, run.first),
                        end = linked_site(builder->linked, run.second);
            if (linked_is_straight(builder->linked, start, end))
                vector_push(&builder->runs, (struct run){start.address, end.address, run.count});
        }
        count_runs(builder);
        for (; call < tree->calls.count && context_count_of(&calls[call]).context == id; call++)
            count_call(builder, context_count_of(&calls[call]));
    }
}

void context_profile_build(struct source_keys *source_keys, struct linked_profile *linked,
                           const struct context_tree *tree, const transfer_list *entries)
{
    struct builder builder = {source_keys, linked, .names = {source_keys, .tree = tree}};
    tail_calls_init(&builder.names.tail_calls, source_keys->flows, entries);
    source_keys->profile->has_contexts = true;
    count_contexts(&builder, tree);
    trace_table_each (sum, &builder.sums) {
        struct source_line *line =
            record_line(builder.summed.items[sum->key.from.v - 1], sum->key.end.v);
        line->count = MAX(line->count, sum->count);
    }
    if (source_keys->lines)
        infer_inlined_calls(source_keys->profile);
    context_names_deinit(&builder.names);
    trace_table_clear(&builder.sums);
    u64_map_clear(&builder.numbers);
    vector_free(&builder.summed);
    vector_free(&builder.runs);
    vector_free(&builder.executed);
}
