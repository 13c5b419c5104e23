#include "tools/report/study.h"

#include "aggregator/resolve/heat.h"

const struct function *study_parent(const struct study *study, const struct function *part)
{
    const struct bat_function *rewritten = bat_find(&study->table->bat, part->start);
    const struct function *parent =
        rewritten ? function_table_find(study->table, rewritten->parent) : NULL;
    return parent ?: part;
}

static int by_parent(const void *left, const void *right)
{
    const struct cold_part *a = left, *b = right;
    return COMPARE(a->parent.v, b->parent.v) ?: COMPARE(b->part, a->part);
}

static void find_cold_parts(struct study *study)
{
    vector_each (part, &study->table->functions) {
        const struct function *parent = study_parent(study, part);
        if (parent != part)
            vector_push(&study->cold_parts, (struct cold_part){parent->start, part});
    }
    vector_sort(&study->cold_parts, by_parent);
}

part_list study_parts(const struct study *study, const struct function *parent)
{
    part_list parts = {0};
    vector_push(&parts, parent);
    for (size_t i = vector_upper_bound(&study->cold_parts, parent.v, parent->start.v);
         i-- > 0 && study->cold_parts.items[i].parent.v == parent->start.v;)
        vector_push(&parts, study->cold_parts.items[i].part);
    return parts;
}

struct profiled_function *study_find(const struct study *study, const struct function *part)
{
    return study->owners[study_parent(study, part) - study->table->functions.items];
}

struct profiled_function *study_function(struct study *study, const struct function *part)
{
    const struct function *parent = study_parent(study, part);
    struct profiled_function **owner = &study->owners[parent - study->table->functions.items];
    if (*owner)
        return *owner;
    AUTO_FREE char *symbol = function_bolt_name(study->table, parent);
    struct profiled_function *function = *owner = binary_view_add_function(study->view, symbol);
    function->address = parent->start;
    function->hot_part_size = parent->size;
    function->source_file = parent->file_name ? xstrdup(parent->file_name) : NULL;
    function->import = parent->origin == FUNCTION_PLT_STUB ? xstrdup(parent->name) : NULL;
    AUTO_VECTOR part_list parts = study_parts(study, parent);
    vector_each (each, &parts)
        function->size += (*each)->size;
    return function;
}

static const struct flow *flow_of(const struct study *study, const struct function *part)
{
    return part && !study->table->image->names_only ? flow_cache_get(&study->linked->flows, part)
                                                    : NULL;
}

enum insn_kind study_kind_at(const struct study *study, struct site site)
{
    const struct flow *flow = flow_of(study, site.function);
    return flow ? flow_kind_at(flow, site_offset(site)) : INSN_NONE;
}

bool study_is_taken(const struct study *study, const struct linked_trace *branch)
{
    if (study_kind_at(study, branch->from) != INSN_CONDITIONAL_JUMP)
        return true;
    const struct flow *flow = flow_of(study, branch->from.function);
    return flow_target_at(flow, site_offset(branch->from)).v == branch->to.address.v;
}

// A flow marks a lock prefix and the rest as two instructions, as BOLT does.
static bool starts_instruction(const struct flow *flow, uint32_t offset)
{
    return flow_kind_at(flow, offset) != INSN_NONE &&
           (!offset || flow_kind_at(flow, offset - 1) != INSN_LOCKED);
}

// The lines and pages that have been counted, each for the function that touched it.
struct touched {
    struct u64_map lines, pages;
};

static void touched_deinit(struct touched *touched)
{
    u64_map_clear(&touched->lines);
    u64_map_clear(&touched->pages);
}

static void touch(struct touched *touched, struct profiled_function *function, link_addr first,
                  link_addr last)
{
    uint64_t salt = hash_u64(function->address.v);
    for (uint64_t line = first.v / HEAT_LINE_BYTES; line <= last.v / HEAT_LINE_BYTES; line++) {
        uint64_t page = line / (HEAT_PAGE_BYTES / HEAT_LINE_BYTES);
        function->cache_lines += !u64_map_insert(&touched->lines, salt + line)->count++;
        function->pages += !u64_map_insert(&touched->pages, salt + page)->count++;
    }
}

static void count_run(struct study *study, const struct linked_trace *run, struct touched *touched)
{
    struct profiled_function *function = study_function(study, run->to.function);
    const struct flow *flow = flow_of(study, run->to.function);
    uint32_t first = site_offset(run->to), bytes = (uint32_t)(run->end.v - run->to.address.v) + 1;
    uint32_t instructions = 1;
    for (uint32_t i = 1; flow && i < bytes; i++)
        instructions += starts_instruction(flow, first + i);
    function->weight += (double)run->count * bytes;
    function->executed.instructions += (double)run->count * instructions;
    touch(touched, function, run->to.address, run->end);
    u64_map_insert(&study->run_starts, run->to.address.v)->count += run->count;
    u64_map_insert(&study->run_ends, run->end.v)->count += run->count;
}

static void count_branch(struct study *study, const struct linked_trace *branch)
{
    struct profiled_function *function = study_function(study, branch->from.function);
    vector_push(&study->branches, *branch);
    if (!study->view->has_runs && !branch->is_return)
        function->weight += (double)branch->count;
    if (!study_is_taken(study, branch)) {
        study->has_not_taken = true;
        return;
    }
    enum insn_kind kind = study_kind_at(study, branch->from);
    function->executed.taken_branches += (double)branch->count;
    if (kind == INSN_CONDITIONAL_JUMP || kind == INSN_JUMP || kind == INSN_INDIRECT_JUMP)
        function->executed.taken_jumps += (double)branch->count;
}

static int by_source(const void *left, const void *right)
{
    const struct linked_trace *a = left, *b = right;
    return COMPARE(a->from.address.v, b->from.address.v)
               ?: COMPARE(a->to.address.v, b->to.address.v);
}

void study_init(struct study *study, struct binary_view *view, struct linked_profile *linked)
{
    *study = (struct study){.view = view, .linked = linked, .table = &linked->functions};
    study->owners =
        (struct profiled_function **)xcalloc(study->table->functions.count, sizeof *study->owners);
    got_read_slots(study->table, &study->slots);
    find_cold_parts(study);
    vector_each (trace, &linked->traces)
        view->has_runs |= trace->has_range;
    AUTO(touched_deinit) struct touched touched = {0};
    vector_each (trace, &linked->traces) {
        if (trace->has_range)
            count_run(study, trace, &touched);
        if (trace->has_branch && trace->from.function)
            count_branch(study, trace);
    }
    vector_sort(&study->branches, by_source);
    vector_each (sample, &linked->samples) {
        struct profiled_function *function = study_function(study, sample->site.function);
        function->weight += (double)sample->count;
        touch(&touched, function, sample->site.address, sample->site.address);
        u64_map_insert(&study->samples, sample->site.address.v)->count += sample->count;
    }
}

void study_deinit(struct study *study)
{
    vector_free(&study->slots);
    vector_free(&study->cold_parts);
    free((void *)study->owners);
    u64_map_clear(&study->run_starts);
    u64_map_clear(&study->run_ends);
    u64_map_clear(&study->samples);
    vector_free(&study->branches);
}

// The second byte counts too, as code may jump over a lock prefix.
static uint64_t count_at(const struct u64_map *counts, link_addr address, enum insn_kind kind)
{
    const struct u64_slot *first = u64_map_find(counts, address.v);
    const struct u64_slot *second =
        kind == INSN_LOCKED ? u64_map_find(counts, address.v + 1) : NULL;
    return (first ? first->count : 0) + (second ? second->count : 0);
}

instruction_list study_instructions(const struct study *study, const struct function *part)
{
    instruction_list list = {0};
    const struct flow *flow = flow_of(study, part);
    uint64_t running = 0;
    for (uint32_t at = 0; flow && at < part->size; at++) {
        if (!starts_instruction(flow, at))
            continue;
        enum insn_kind kind = flow_kind_at(flow, at);
        struct counted_instruction insn = {.address = {part->start.v + at},
                                           .length = 1,
                                           .starts_block = flow_starts_block(flow, at)};
        while (insn.length < LONGEST_INSTRUCTION && at + insn.length < part->size &&
               !starts_instruction(flow, at + insn.length))
            insn.length++;
        uint64_t samples = count_at(&study->samples, insn.address, kind);
        running += count_at(&study->run_starts, insn.address, kind);
        insn.count = running + samples;
        insn.weight = (double)running * insn.length + (double)samples;
        running -= count_at(&study->run_ends, insn.address, kind);
        insn.passes = running;
        vector_push(&list, insn);
    }
    return list;
}
