#include "aggregator/resolve/layout/block_counts.h"

#include "aggregator/resolve/compilers/execution.h"

#include <sys/param.h>

struct block_counter {
    struct block_counts *counts;
    struct linked_profile *linked;
    const struct block_map *map;
    // Each of these holds an index plus 1.
    uint32_t *function_numbers;  // by mapped function
    uint32_t *node_numbers;      // by block
    struct u64_map jumps, calls; // by the pair of blocks or functions
};

static size_t index_of(const struct block_counter *counter, const struct mapped_block *block)
{
    return (size_t)(block - counter->map->blocks.items);
}

static struct counted_function *function_of(struct block_counter *counter,
                                            const struct mapped_block *block)
{
    uint32_t *number = &counter->function_numbers[block->function];
    if (!*number || !counter->counts->functions.count) {
        struct mapped_function mapped = counter->map->functions.items[block->function];
        struct counted_function function = {.entry = mapped.entry};
        vector_push(&function.graph.nodes, (struct graph_node){.size = 1});
        vector_push(&function.block_ids, mapped.entry_id);
        vector_push(&counter->counts->functions, function);
        *number = (uint32_t)counter->counts->functions.count;
    }
    return &counter->counts->functions.items[*number - 1];
}

static uint32_t node_of(struct block_counter *counter, const struct mapped_block *block)
{
    struct counted_function *function = function_of(counter, block);
    uint32_t *number = &counter->node_numbers[index_of(counter, block)];
    if (*number)
        return *number - 1;
    bool is_entry = block->id == function->block_ids.items[0];
    if (!is_entry) {
        vector_push(&function->graph.nodes, (struct graph_node){0});
        vector_push(&function->block_ids, block->id);
    }
    *number = is_entry ? 1 : (uint32_t)function->graph.nodes.count;
    function->graph.nodes.items[*number - 1].size = block->size ?: 1;
    return *number - 1;
}

static void add_arc(struct graph *graph, uint64_t *number, struct graph_arc arc)
{
    if (arc.from == arc.to)
        return;
    if (*number && graph->arcs.count) {
        graph->arcs.items[*number - 1].count += arc.count;
        return;
    }
    vector_push(&graph->arcs, arc);
    *number = graph->arcs.count;
}

static void count_jump(struct block_counter *counter, const struct mapped_block *from,
                       const struct mapped_block *to, uint64_t count)
{
    // clang keeps a function's landing pads together, and nothing falls through to one.
    if (from->function != to->function || to->is_landing_pad)
        return;
    struct graph_arc arc = {node_of(counter, from), node_of(counter, to), count};
    uint64_t key = (uint64_t)index_of(counter, from) << 32 | index_of(counter, to);
    add_arc(&function_of(counter, from)->graph, &u64_map_insert(&counter->jumps, key)->count, arc);
}

// The first of the blocks that start where this one does, all but the last of which are empty.
static const struct mapped_block *with_empty_blocks(const struct block_counter *counter,
                                                    const struct mapped_block *block)
{
    while (block > counter->map->blocks.items && block[-1].start.v == block->start.v &&
           block[-1].function == block->function && !block[-1].size)
        block--;
    return block;
}

static void count_run(struct block_counter *counter, const struct run *run)
{
    const struct block_map *map = counter->map;
    const struct mapped_block *first = block_map_find(map, run->start);
    double weight = (double)run->count * (double)(run->end.v - run->start.v + 1);
    if (!first) {
        const struct function *function =
            function_table_find(&counter->linked->functions, run->start);
        counter->counts->unmapped_weight += function && !function_is_plt(function) ? weight : 0;
        return;
    }
    function_of(counter, first)->weight += weight;
    if (first->start.v == run->start.v)
        first = with_empty_blocks(counter, first);
    for (const struct mapped_block *block = first;
         block < map->blocks.items + map->blocks.count && block->start.v <= run->end.v &&
         block->function == first->function;
         block++) {
        uint32_t node = node_of(counter, block);
        // A run that starts within a block follows a call, and the one before it has been counted.
        if (block->start.v >= run->start.v)
            function_of(counter, block)->graph.nodes.items[node].count += run->count;
        if (block > first)
            count_jump(counter, block - 1, block, run->count);
    }
}

static void count_branch(struct block_counter *counter, const struct linked_trace *trace)
{
    const struct mapped_block *to = block_map_find(counter->map, trace->to.address);
    if (!to || to->start.v != trace->to.address.v)
        return;
    to = with_empty_blocks(counter, to);
    struct flow_cache *flows = &counter->linked->flows;
    enum insn_kind kind =
        trace->from.function
            ? flow_kind_at(flow_cache_get(flows, trace->from.function), site_offset(trace->from))
            : INSN_NONE;
    const struct mapped_block *from = NULL;
    if (trace->is_return || kind == INSN_RETURN) // to a block after one that ends with the call
        from = to > counter->map->blocks.items ? to - 1 : NULL;
    else if (insn_ends_block(kind))
        from = block_map_find(counter->map, trace->from.address);
    if (from)
        count_jump(counter, from, to, trace->count);
}

static void count_call(struct block_counter *counter, const struct transfer *entry)
{
    const struct mapped_block *from = block_map_find(counter->map, entry->from.address),
                              *to = block_map_find(counter->map, entry->to.address);
    if (!from || !to)
        return;
    uint32_t caller = counter->function_numbers[from->function],
             callee = counter->function_numbers[to->function];
    if (caller && callee)
        add_arc(&counter->counts->calls,
                &u64_map_insert(&counter->calls, (uint64_t)caller << 32 | callee)->count,
                (struct graph_arc){caller - 1, callee - 1, entry->count});
}

void block_counts_init(struct block_counts *counts, struct linked_profile *linked,
                       const struct block_map *map)
{
    AUTO_FREE uint32_t *function_numbers = xcalloc(map->functions.count + 1, sizeof(uint32_t));
    AUTO_FREE uint32_t *node_numbers = xcalloc(map->blocks.count + 1, sizeof(uint32_t));
    struct block_counter counter = {counts, linked, map, function_numbers,
                                    .node_numbers = node_numbers};
    AUTO_VECTOR run_list runs = {0};
    AUTO_VECTOR transfer_list entries = {0};
    execution_of(linked, &runs, &entries);
    vector_each (run, &runs)
        count_run(&counter, run);
    vector_each (trace, &linked->traces) {
        if (trace->has_branch)
            count_branch(&counter, trace);
    }
    vector_each (entry, &entries)
        count_call(&counter, entry);
    vector_each (function, &counts->functions) {
        uint64_t size = 0;
        vector_each (node, &function->graph.nodes)
            size += node->size;
        vector_push(
            &counts->calls.nodes,
            (struct graph_node){size, 1 + (uint64_t)(function->weight / (double)MAX(size, 1))});
    }
    u64_map_clear(&counter.jumps);
    u64_map_clear(&counter.calls);
}

void block_counts_deinit(struct block_counts *counts)
{
    vector_each (function, &counts->functions) {
        graph_deinit(&function->graph);
        vector_free(&function->block_ids);
    }
    vector_free(&counts->functions);
    graph_deinit(&counts->calls);
}
