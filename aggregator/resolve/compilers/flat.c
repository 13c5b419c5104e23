#include "aggregator/resolve/compilers/build.h"

#include "aggregator/resolve/compilers/names.h"
#include "aggregator/resolve/compilers/split_bodies.h"

#include <sys/param.h>

struct builder {
    struct source_keys *source_keys;
    struct u64_map records; // by scope
    struct u64_map zeroed;  // functions
    struct split_bodies bodies;
    executed_list scratch;
};

// The scope's function if it is a NAME.part.N and the profile is for GCC; see split_bodies.h.
static const struct function *split_body_of(const struct source_keys *source_keys,
                                            const struct scope *scope)
{
    if (source_keys->compiler != COMPILER_GCC || scope->caller)
        return NULL;
    link_addr entry = ((const struct source_function *)scope)->parts.items[0].start;
    const struct function *function = function_table_find(source_keys->flows->table, entry);
    return function && strstr(function->name, ".part.") ? function : NULL;
}

// NULL if the scope, or any that it was inlined into, has no name.
// NOLINTNEXTLINE(misc-no-recursion): the readers limit the depth of scopes
static struct record *record_of(struct builder *builder, const struct scope *scope)
{
    struct record *record = scope ? u64_map_pointer(&builder->records, (uintptr_t)scope) : NULL;
    if (record || !scope || !*scope->name)
        return record;
    struct source_keys *source_keys = builder->source_keys;
    bool is_inlined = source_keys_knows_caller(source_keys, scope);
    struct record *caller =
        is_inlined ? record_of(builder, scope->caller) : &source_keys->profile->root;
    // GCC splits off the body of a function, and may inline it there again.
    bool is_own_part = source_keys->compiler == COMPILER_GCC && is_inlined &&
                       scope->call.line == scope->first_line &&
                       scope->first_line == scope->caller->first_line &&
                       strcmp(scope->name, scope->caller->name) == 0;
    if (!caller || is_own_part)
        return caller;
    const char *name = source_keys_scope_name(source_keys, scope);
    const struct function *body = split_body_of(source_keys, scope);
    source_key site = is_inlined ? source_keys_inlined_position(source_keys, scope) : 0;
    record = body ? split_bodies_record(&builder->bodies, source_keys->profile, name, body->start.v)
                  : source_profile_callee(source_keys->profile, caller, site, name);
    record->checksum = scope->checksum;
    record->gcc_version = scope->gcc_version;
    record->is_written = true;
    return u64_map_insert(&builder->records, (uintptr_t)scope)->pointer = record;
}

static void add_to_totals(struct record *record, uint64_t amount)
{
    for (; amount && record->caller; record = record->caller)
        record->total += amount;
}

static void count_line(struct builder *builder, const struct executed *instruction)
{
    struct source_keys *source_keys = builder->source_keys;
    struct source_place place = debug_info_place(source_keys->lines, instruction->address);
    struct record *record = record_of(builder, place.scope);
    if (!record)
        return;
    struct source_line *line = record_line(record, source_keys_position(source_keys, place));
    line->count = MAX(line->count, instruction->count * source_keys_copies(source_keys, place));
    add_to_totals(record, instruction->count * instruction->length);
}

static void count_probes(struct builder *builder, const struct executed *instruction)
{
    const struct probe_table *table = &builder->source_keys->probes;
    for (size_t i = probe_table_from(table, instruction->address);
         i < table->probes.count && table->probes.items[i].address.v == instruction->address.v;
         i++) {
        struct source_place place = table->probes.items[i].place;
        struct record *record = record_of(builder, place.scope);
        if (!record)
            continue;
        record_line(record, source_keys_position(builder->source_keys, place))->count +=
            instruction->count;
        record->head += place.position.line == PROBE_OF_ENTRY ? instruction->count : 0;
        add_to_totals(record, instruction->count);
    }
}

static void count_instructions(struct builder *builder)
{
    vector_each (instruction, &builder->scratch)
        (builder->source_keys->lines ? count_line : count_probes)(builder, instruction);
}

static void zero_range(struct builder *builder, struct code_range range)
{
    builder->scratch.count = 0;
    execution_append(builder->source_keys->flows, range, 0, &builder->scratch);
    count_instructions(builder);
}

// A count of 0 tells the compiler that a line is cold; it guesses at one that is missing.
static void zero_function(struct builder *builder, link_addr address)
{
    struct source_keys *source_keys = builder->source_keys;
    const struct function_table *table = source_keys->flows->table;
    if (!source_keys->lines) {
        for (const struct function *part = function_table_find(table, address);
             part && !u64_map_insert(&builder->zeroed, (uintptr_t)part)->count++;
             part = &table->functions.items[part->next_part])
            zero_range(builder, (struct code_range){part->start, {part->start.v + part->size}});
        return;
    }
    const struct source_function *source = debug_info_function(source_keys->lines, address);
    if (source && !u64_map_insert(&builder->zeroed, (uintptr_t)source)->count++) {
        vector_each (part, &source->parts)
            zero_range(builder, *part);
    }
}

static void count_call_of_body(struct builder *builder, const struct transfer *entry)
{
    struct source_keys *source_keys = builder->source_keys;
    const struct source_function *source =
        debug_info_function(source_keys->lines, entry->to.address);
    if (!source || !entry->from.function ||
        split_body_of(source_keys, &source->scope) != entry->to.function)
        return;
    const struct scope *caller = debug_info_place(source_keys->lines, entry->from.address).scope;
    // A loop may lead back to its first instruction.
    if (!caller || caller == &source->scope)
        return;
    bool is_inlined_head = caller->caller && strcmp(caller->name, source->scope.name) == 0;
    struct record *body = record_of(builder, &source->scope);
    struct record *head = is_inlined_head ? record_of(builder, caller) : NULL;
    split_bodies_count_call(&builder->bodies, body, head, entry->count);
}

static void count_entry(struct builder *builder, const struct transfer *entry)
{
    struct source_keys *source_keys = builder->source_keys;
    const char *callee = source_keys_callee(source_keys, entry->to.function);
    const struct function *caller = entry->from.function;
    enum insn_kind kind =
        caller ? flow_kind_at(flow_cache_get(source_keys->flows, caller), site_offset(entry->from))
               : INSN_NONE;
    // llvm-profgen takes even a loop back to a function's first instruction for a call.
    bool for_gcc = source_keys->compiler == COMPILER_GCC;
    if (for_gcc && !callee)
        count_call_of_body(builder, entry);
    if (!callee || (for_gcc && caller == entry->to.function && !insn_is_call(kind)))
        return;
    if (source_keys->lines) {
        struct record *record =
            source_profile_callee(source_keys->profile, &source_keys->profile->root, 0, callee);
        record->head += entry->count;
        record->is_written = true;
    }
    // GCC would take a direct callee for a target of an indirect call on the same line.
    if (!caller || (for_gcc && insn_has_target(kind)))
        return;
    // The compiler would mistake a coroutine's part for the call that starts the coroutine.
    if (!for_gcc && name_is_of_coroutine_part(entry->to.function->name))
        return;
    struct source_place place = source_keys_call_place(source_keys, entry->from.address);
    struct record *record = record_of(builder, place.scope);
    if (record)
        source_line_add_target(record_line(record, source_keys_position(source_keys, place)),
                               callee, entry->count);
}

void flat_profile_build(struct source_keys *source_keys, const run_list *runs,
                        const transfer_list *entries)
{
    struct builder builder = {.source_keys = source_keys};
    vector_each (run, runs)
        zero_function(&builder, run->start);
    execution_count(source_keys->flows, runs, &builder.scratch);
    count_instructions(&builder);
    vector_each (entry, entries)
        count_entry(&builder, entry);
    split_bodies_rejoin(&builder.bodies, source_keys->profile);
    u64_map_clear(&builder.records);
    u64_map_clear(&builder.zeroed);
    vector_free(&builder.scratch);
}
