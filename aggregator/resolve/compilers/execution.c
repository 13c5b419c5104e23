#include "aggregator/resolve/compilers/execution.h"

enum {
    // Keeps the mean of one sample in a long block from rounding to nothing.
    PLAIN_SAMPLE_SCALE = 100,
};

static uint32_t next_instruction(const struct flow *flow, uint32_t offset)
{
    do
        offset++;
    while (offset < flow->function->size && flow_kind_at(flow, offset) == INSN_NONE);
    return offset;
}

static void estimate_calls(struct linked_profile *linked, const struct flow *flow, struct run run,
                           transfer_list *entries)
{
    const struct function *function = flow->function;
    vector_each (branch, &flow->branches) {
        link_addr from = {function->start.v + branch->offset};
        if (from.v < run.start.v || from.v > run.end.v ||
            flow_kind_at(flow, branch->offset) == INSN_CONDITIONAL_JUMP)
            continue;
        struct site to = {branch->target, function_table_find(&linked->functions, branch->target)};
        if (to.function && !site_offset(to))
            vector_push(entries, (struct transfer){{from, function}, to, run.count});
    }
}

// Returns the first sample past the block of `sample`.
static const struct linked_sample *estimate_block(struct linked_profile *linked,
                                                  const struct linked_sample *sample,
                                                  run_list *runs, transfer_list *entries)
{
    const struct function *function = sample->site.function;
    const struct flow *flow = flow_cache_get(&linked->flows, function);
    uint32_t first = site_offset(sample->site), last = first, instructions = 0;
    if (flow_kind_at(flow, first) == INSN_NONE)
        return sample + 1;
    while (!flow_starts_block(flow, first))
        first--;
    uint32_t end = first + flow_block_size(flow, first);
    for (uint32_t at = first; at < end; at = next_instruction(flow, at))
        last = at, instructions++;
    uint64_t samples = 0;
    for (; sample < linked->samples.items + linked->samples.count &&
           sample->site.address.v < function->start.v + end;
         sample++)
        samples += sample->count;
    uint64_t mean = samples * PLAIN_SAMPLE_SCALE / (instructions ?: 1);
    struct run run = {{function->start.v + first}, {function->start.v + last}, mean ?: 1};
    vector_push(runs, run);
    estimate_calls(linked, flow, run, entries);
    return sample;
}

// A function was entered at least as often as its first block ran, by calls that we cannot see.
static void estimate_unseen_calls(struct linked_profile *linked, const run_list *runs,
                                  transfer_list *entries)
{
    AUTO(u64_map_clear) struct u64_map called = {0};
    vector_each (entry, entries)
        u64_map_insert(&called, entry->to.address.v)->count += entry->count;
    vector_each (run, runs) {
        struct site to = {run->start, function_table_find(&linked->functions, run->start)};
        uint64_t seen = u64_map_insert(&called, run->start.v)->count;
        if (!site_offset(to) && run->count > seen)
            vector_push(entries, (struct transfer){.to = to, .count = run->count - seen});
    }
}

static bool is_not_taken(struct linked_profile *linked, const struct linked_trace *trace)
{
    if (!trace->from.function || trace->from.function != trace->to.function)
        return false;
    const struct flow *flow = flow_cache_get(&linked->flows, trace->from.function);
    return flow_kind_at(flow, site_offset(trace->from)) == INSN_CONDITIONAL_JUMP &&
           next_instruction(flow, site_offset(trace->from)) == site_offset(trace->to);
}

// SPE samples branches whether taken or not, so each instruction lies in exactly one range from a
// branch to the next branch. Counts those ranges.
static void add_runs_between_branches(struct linked_profile *linked, run_list *runs)
{
    bool has_all_branches = false;
    vector_each (trace, &linked->traces)
        has_all_branches = has_all_branches || is_not_taken(linked, trace);
    vector_each (trace, &linked->traces) {
        const struct function *function = trace->to.function;
        if (!has_all_branches || !function)
            continue;
        const struct flow *flow = flow_cache_get(&linked->flows, function);
        uint32_t last = site_offset(trace->to);
        while (flow_kind_at(flow, last) < INSN_CALL &&
               next_instruction(flow, last) < function->size)
            last = next_instruction(flow, last);
        vector_push(runs,
                    (struct run){trace->to.address, {function->start.v + last}, trace->count});
    }
}

void execution_of(struct linked_profile *linked, run_list *runs, transfer_list *entries)
{
    vector_each (trace, &linked->traces) {
        if (trace->has_range)
            vector_push(runs, (struct run){trace->to.address, trace->end, trace->count});
        if (trace->has_branch && trace->to.function && !site_offset(trace->to))
            vector_push(entries, (struct transfer){trace->from, trace->to, trace->count});
    }
    if (!runs->count)
        add_runs_between_branches(linked, runs);
    if (!linked->samples.count)
        return;
    for (const struct linked_sample *sample = linked->samples.items;
         sample < linked->samples.items + linked->samples.count;)
        sample = estimate_block(linked, sample, runs, entries);
    estimate_unseen_calls(linked, runs, entries);
}

void execution_append(struct flow_cache *flows, struct code_range range, uint64_t count,
                      executed_list *list)
{
    const struct function *function = function_table_find(flows->table, range.start);
    for (; function && function->start.v < range.end.v; function++) {
        const struct flow *flow = flow_cache_get(flows, function);
        uint32_t at =
            range.start.v > function->start.v ? (uint32_t)(range.start.v - function->start.v) : 0;
        for (uint32_t next; at < function->size && function->start.v + at < range.end.v;
             at = next) {
            next = next_instruction(flow, at);
            if (flow_kind_at(flow, at) != INSN_NONE)
                vector_push(list, (struct executed){{function->start.v + at}, next - at, count});
        }
        if (function + 1 == flows->table->functions.items + flows->table->functions.count)
            break;
    }
}

struct change {
    link_addr address;
    uint64_t amount; // wraps round for a fall
};

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(a->address.v, b->address.v);
}

void execution_count(struct flow_cache *flows, const run_list *runs, executed_list *list)
{
    AUTO_VECTOR VECTOR(struct change) changes = {0};
    vector_each (run, runs) {
        vector_push(&changes, (struct change){run->start, run->count});
        vector_push(&changes, (struct change){{run->end.v + 1}, -run->count});
    }
    vector_sort(&changes, compare_changes);
    list->count = 0;
    uint64_t count = 0;
    for (size_t i = 0; i + 1 < changes.count; i++) {
        struct code_range range = {changes.items[i].address, changes.items[i + 1].address};
        count += changes.items[i].amount;
        if (count && range.start.v < range.end.v)
            execution_append(flows, range, count, list);
    }
}
