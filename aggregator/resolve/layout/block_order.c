#include "aggregator/resolve/layout/block_order.h"

#include "base/u64_map.h"

#include <sys/param.h>

// The paper's parameters.
#define JUMP_WEIGHT 0.1
#define FORWARD_REACH 1024.0
#define BACKWARD_REACH 640.0

enum {
    // A longer chain is only joined at its ends, which keeps huge functions quick.
    LONGEST_CHAIN_TO_SPLIT = 256,
};

typedef VECTOR(const struct graph_arc *) arc_list;

// Blocks that stay in this order, unless another chain is put in between. Chain N starts as node N.
struct chain {
    node_list nodes;
    arc_list inner_arcs;
    uint64_t size;
    double weight; // the sum of its nodes' sizes, each times its count
};

// The three pieces of a merge: `outer` before and from the split, and all of `inner`.
enum piece {
    HEAD,
    TAIL,
    INNER,
    PIECE_COUNT,
};

struct merge {
    uint32_t outer, inner; // chains
    size_t split;          // an index into the outer one's nodes; their number if it stays whole
    const enum piece *order;
    double gain;
};

// Two chains with arcs between them, and the best way to merge them.
struct neighbours {
    uint32_t chains[2];
    arc_list arcs;
    struct merge best;
};

struct place {
    uint32_t chain;
    size_t index;    // among its nodes
    uint64_t offset; // in bytes
};

struct layout {
    const struct graph *graph;
    struct chain *chains;
    struct place *places; // by node
    VECTOR(struct neighbours) pairs;
};

static uint64_t size_of(const struct layout *layout, uint32_t node)
{
    return layout->graph->nodes.items[node].size;
}

static double score_of(const struct layout *layout, const struct graph_arc *arc, uint64_t from,
                       uint64_t to)
{
    uint64_t end = from + size_of(layout, arc->from);
    if (end == to)
        return (double)arc->count;
    double distance =
        to > end ? (double)(to - end) / FORWARD_REACH : (double)(end - to) / BACKWARD_REACH;
    return distance < 1 ? JUMP_WEIGHT * (1 - distance) * (double)arc->count : 0;
}

static enum piece piece_of(const struct layout *layout, const struct merge *merge, uint32_t node)
{
    if (layout->places[node].chain == merge->inner)
        return INNER;
    return layout->places[node].index < merge->split ? HEAD : TAIL;
}

// `shifts` says how far each piece moves.
static double score_after(const struct layout *layout, const struct merge *merge,
                          const uint64_t *shifts, const struct graph_arc *arc)
{
    return score_of(layout, arc,
                    layout->places[arc->from].offset + shifts[piece_of(layout, merge, arc->from)],
                    layout->places[arc->to].offset + shifts[piece_of(layout, merge, arc->to)]);
}

static void consider(const struct layout *layout, struct neighbours *pair, struct merge merge)
{
    bool has_entry =
        layout->places[0].chain == merge.outer || layout->places[0].chain == merge.inner;
    if (has_entry && piece_of(layout, &merge, 0) != merge.order[0])
        return;
    const struct chain *outer = &layout->chains[merge.outer];
    bool splits = merge.split < outer->nodes.count;
    uint64_t cut = splits ? layout->places[outer->nodes.items[merge.split]].offset : outer->size;
    const uint64_t sizes[] = {
        [HEAD] = cut, [TAIL] = outer->size - cut, [INNER] = layout->chains[merge.inner].size};
    uint64_t shifts[PIECE_COUNT] = {0}, start = 0;
    for (size_t i = 0; i < PIECE_COUNT; i++) {
        shifts[merge.order[i]] = start - (merge.order[i] == TAIL ? cut : 0);
        start += sizes[merge.order[i]];
    }
    vector_each (arc, &pair->arcs)
        merge.gain += score_after(layout, &merge, shifts, *arc);
    for (size_t i = 0; splits && i < outer->inner_arcs.count; i++) {
        const struct graph_arc *arc = outer->inner_arcs.items[i];
        if (piece_of(layout, &merge, arc->from) != piece_of(layout, &merge, arc->to))
            merge.gain += score_after(layout, &merge, shifts, arc) -
                          score_of(layout, arc, layout->places[arc->from].offset,
                                   layout->places[arc->to].offset);
    }
    if (merge.gain > pair->best.gain)
        pair->best = merge;
}

static const enum piece ORDERS[][PIECE_COUNT] = {
    {HEAD, INNER, TAIL}, {TAIL, HEAD, INNER}, {INNER, TAIL, HEAD}};

static void consider_split(const struct layout *layout, struct neighbours *pair, uint32_t outer,
                           uint32_t inner, size_t split)
{
    size_t length = layout->chains[outer].nodes.count;
    for (size_t i = 0;
         split && split < length && length <= LONGEST_CHAIN_TO_SPLIT && i < COUNT_OF(ORDERS); i++)
        consider(layout, pair, (struct merge){outer, inner, split, .order = ORDERS[i]});
}

// A split is tried only where it lets one of the arcs between the chains fall through.
static void find_best_merge(const struct layout *layout, struct neighbours *pair)
{
    pair->best = (struct merge){0};
    for (size_t side = 0; side < 2; side++) {
        uint32_t outer = pair->chains[side], inner = pair->chains[!side];
        consider(
            layout, pair,
            (struct merge){outer, inner, layout->chains[outer].nodes.count, .order = ORDERS[0]});
    }
    vector_each (arc, &pair->arcs) {
        struct place from = layout->places[(*arc)->from], to = layout->places[(*arc)->to];
        if (to.index == 0)
            consider_split(layout, pair, from.chain, to.chain, from.index + 1);
        if (from.index + 1 == layout->chains[from.chain].nodes.count)
            consider_split(layout, pair, to.chain, from.chain, to.index);
    }
}

static void move_arcs(arc_list *to, arc_list *from)
{
    vector_each (arc, from)
        vector_push(to, *arc);
    vector_free(from);
}

// The outer chain becomes the merged one.
static void join_chains(struct layout *layout, struct merge merge)
{
    struct chain *outer = &layout->chains[merge.outer], *inner = &layout->chains[merge.inner];
    node_list nodes = {0};
    for (size_t i = 0; i < PIECE_COUNT; i++) {
        vector_each (node, merge.order[i] == INNER ? &inner->nodes : &outer->nodes) {
            if (piece_of(layout, &merge, *node) == merge.order[i])
                vector_push(&nodes, *node);
        }
    }
    vector_free(&outer->nodes);
    vector_free(&inner->nodes);
    outer->nodes = nodes;
    outer->size = 0;
    outer->weight += inner->weight;
    vector_each (node, &nodes) {
        layout->places[*node] =
            (struct place){merge.outer, (size_t)(node - nodes.items), outer->size};
        outer->size += size_of(layout, *node);
    }
    move_arcs(&outer->inner_arcs, &inner->inner_arcs);
}

// Gives the outer chain the neighbours of both, and finds its merges with them anew.
static void join_neighbours(struct layout *layout, struct merge merge)
{
    AUTO_FREE size_t *numbers = xcalloc(layout->graph->nodes.count, sizeof *numbers);
    size_t kept = 0;
    vector_each (pair, &layout->pairs) {
        for (size_t side = 0; side < 2; side++)
            pair->chains[side] =
                pair->chains[side] == merge.inner ? merge.outer : pair->chains[side];
        bool is_touched = pair->chains[0] == merge.outer || pair->chains[1] == merge.outer;
        uint32_t other = pair->chains[pair->chains[0] == merge.outer];
        if (is_touched && other == merge.outer) {
            move_arcs(&layout->chains[other].inner_arcs, &pair->arcs);
        } else if (is_touched && numbers[other]) {
            move_arcs(&layout->pairs.items[numbers[other] - 1].arcs, &pair->arcs);
        } else {
            layout->pairs.items[kept++] = *pair;
            numbers[other] = is_touched ? kept : numbers[other];
        }
    }
    layout->pairs.count = kept;
    vector_each (pair, &layout->pairs) {
        if (pair->chains[0] == merge.outer || pair->chains[1] == merge.outer)
            find_best_merge(layout, pair);
    }
}

static void start_layout(struct layout *layout)
{
    const struct graph *graph = layout->graph;
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        struct graph_node node = graph->nodes.items[i];
        layout->chains[i] =
            (struct chain){.size = node.size, .weight = (double)node.size * (double)node.count};
        vector_push(&layout->chains[i].nodes, i);
        layout->places[i].chain = i;
    }
    AUTO(u64_map_clear) struct u64_map numbers = {0}; // of pairs
    vector_each (arc, &graph->arcs) {
        uint32_t low = MIN(arc->from, arc->to), high = MAX(arc->from, arc->to);
        uint64_t *number = &u64_map_insert(&numbers, (uint64_t)low << 32 | high)->count;
        if (!*number || !layout->pairs.count) {
            vector_push(&layout->pairs, (struct neighbours){.chains = {low, high}});
            *number = layout->pairs.count;
        }
        vector_push(&layout->pairs.items[*number - 1].arcs, arc);
    }
    vector_each (pair, &layout->pairs)
        find_best_merge(layout, pair);
}

static bool merge_best(struct layout *layout)
{
    struct merge best = {0};
    vector_each (pair, &layout->pairs) {
        if (pair->best.gain > best.gain)
            best = pair->best;
    }
    if (!best.order)
        return false;
    join_chains(layout, best);
    join_neighbours(layout, best);
    return true;
}

// The entry's chain, then the others by falling density, and then the empty ones.
static int compare_chains(const void *left, const void *right)
{
    const struct chain *a = left, *b = right;
    if (!a->nodes.count || !b->nodes.count)
        return COMPARE(b->nodes.count, a->nodes.count);
    uint32_t first = a->nodes.items[0], other_first = b->nodes.items[0];
    int order = COMPARE(b->weight / (double)b->size, a->weight / (double)a->size);
    return order && first && other_first ? order : COMPARE(first, other_first);
}

node_list block_order_of(const struct graph *graph)
{
    size_t count = graph->nodes.count;
    AUTO_FREE struct chain *chains = xcalloc(count, sizeof *chains);
    AUTO_FREE struct place *places = xcalloc(count, sizeof *places);
    struct layout layout = {graph, chains, .places = places};
    start_layout(&layout);
    while (merge_best(&layout)) {
    }
    vector_each (pair, &layout.pairs)
        vector_free(&pair->arcs);
    vector_free(&layout.pairs);
    qsort(chains, count, sizeof *chains, compare_chains);
    node_list order = {0};
    for (struct chain *chain = chains; chain < chains + count; chain++) {
        vector_each (node, &chain->nodes)
            vector_push(&order, *node);
        vector_free(&chain->nodes);
        vector_free(&chain->inner_arcs);
    }
    return order;
}
