#include "aggregator/resolve/layout/function_order.h"

enum {
    LARGEST_CLUSTER = 1 << 20, // bytes
    MOST_DILUTION = 8,         // of a caller's cluster, by a colder one
};

struct cluster {
    node_list nodes;
    double size, weight;
};

static double density_of(const struct cluster *cluster)
{
    return cluster->nodes.count ? cluster->weight / cluster->size : -1;
}

static int densest_first(const void *left, const void *right)
{
    const struct cluster *a = left, *b = right;
    return COMPARE(density_of(b), density_of(a))
               ?: (a->nodes.count ? COMPARE(a->nodes.items[0], b->nodes.items[0]) : 0);
}

static int hottest_callee_first(const void *left, const void *right, void *graph)
{
    const struct graph_node *nodes = ((const struct graph *)graph)->nodes.items;
    const struct graph_arc *a = left, *b = right;
    int order = COMPARE(nodes[b->to].count, nodes[a->to].count) ?: COMPARE(a->to, b->to);
    if (order)
        return order;
    return COMPARE(b->count, a->count) ?: COMPARE(a->from, b->from);
}

static void append_cluster(struct cluster *clusters, uint32_t *owners, struct graph_arc call)
{
    struct cluster *caller = &clusters[owners[call.from]], *callee = &clusters[owners[call.to]];
    double size = caller->size + callee->size, weight = caller->weight + callee->weight;
    if (caller == callee || size > LARGEST_CLUSTER ||
        weight / size * MOST_DILUTION < density_of(caller) ||
        weight / size * MOST_DILUTION < density_of(callee))
        return;
    vector_each (node, &callee->nodes) {
        vector_push(&caller->nodes, *node);
        owners[*node] = owners[call.from];
    }
    vector_free(&callee->nodes);
    caller->size = size;
    caller->weight = weight;
}

node_list function_order_of(const struct graph *graph)
{
    size_t count = graph->nodes.count;
    AUTO_FREE struct cluster *clusters = xcalloc(count + 1, sizeof *clusters);
    AUTO_FREE uint32_t *owners = xcalloc(count + 1, sizeof *owners);
    for (uint32_t i = 0; i < count; i++) {
        struct graph_node node = graph->nodes.items[i];
        clusters[i] = (struct cluster){.size = (double)node.size,
                                       .weight = (double)node.size * (double)node.count};
        vector_push(&clusters[i].nodes, i);
        owners[i] = i;
    }
    AUTO_FREE struct graph_arc *calls = xcalloc(graph->arcs.count + 1, sizeof *calls);
    for (size_t i = 0; i < graph->arcs.count; i++)
        calls[i] = graph->arcs.items[i];
    qsort_r(calls, graph->arcs.count, sizeof *calls, hottest_callee_first, (void *)graph);
    for (size_t i = 0; i < graph->arcs.count; i++) {
        if (!i || calls[i].to != calls[i - 1].to)
            append_cluster(clusters, owners, calls[i]);
    }
    qsort(clusters, count, sizeof *clusters, densest_first);
    node_list order = {0};
    for (struct cluster *cluster = clusters; cluster < clusters + count; cluster++) {
        vector_each (node, &cluster->nodes)
            vector_push(&order, *node);
        vector_free(&cluster->nodes);
    }
    return order;
}
