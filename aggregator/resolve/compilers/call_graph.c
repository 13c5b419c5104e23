#include "aggregator/resolve/compilers/call_graph.h"

struct node {
    struct graph_function function;
    VECTOR(struct call_target) calls; // the hottest last
    bool is_visited;
};

static struct node *node_named(struct u64_map *nodes, const char *name)
{
    struct u64_slot *slot = u64_map_insert(nodes, (uintptr_t)name);
    if (!slot->pointer) {
        struct node *node = slot->pointer = xcalloc(1, sizeof *node);
        node->function.name = name;
    }
    return slot->pointer;
}

static int coldest_first(const void *left, const void *right)
{
    const struct call_target *a = left, *b = right;
    return COMPARE(a->count, b->count) ?: strcmp(a->name, b->name);
}

static void list_calls(struct node *node, uint64_t cold)
{
    AUTO(u64_map_clear) struct u64_map counts = {0};
    AUTO_VECTOR name_list names = {0};
    vector_each (record, &node->function.records) {
        vector_each (callee, &(*record)->callees) {
            if (!u64_map_find(&counts, (uintptr_t)(*callee)->name))
                vector_push(&names, (*callee)->name);
            // An inlined function has no head count where the profile goes by lines.
            uint64_t first = (*callee)->lines.count ? (*callee)->lines.items[0].count : 0;
            u64_map_insert(&counts, (uintptr_t)(*callee)->name)->count += (*callee)->head ?: first;
        }
    }
    vector_each (name, &names) {
        uint64_t count = u64_map_insert(&counts, (uintptr_t)*name)->count;
        if (count > cold)
            vector_push(&node->calls, (struct call_target){*name, count});
    }
    vector_sort(&node->calls, coldest_first);
}

// Appends the functions that `start` leads to, each after its callees.
static void visit(struct u64_map *nodes, struct node *start, uint64_t cold, call_graph *graph)
{
    AUTO_VECTOR VECTOR(struct node *) path = {0};
    for (struct node *next = start; next || path.count;) {
        if (next && !next->is_visited) {
            next->is_visited = true;
            list_calls(next, cold);
            vector_push(&path, next);
        }
        next = NULL;
        struct node *last = path.count ? path.items[path.count - 1] : NULL;
        if (last && last->calls.count) {
            next = node_named(nodes, last->calls.items[--last->calls.count].name);
        } else if (last) {
            vector_push(graph, last->function);
            path.count--;
        }
    }
}

call_graph call_graph_top_down(const struct source_profile *profile, uint64_t cold)
{
    AUTO(u64_map_clear) struct u64_map nodes = {0};
    vector_each (record, &profile->records)
        vector_push(&node_named(&nodes, (*record)->name)->function.records, *record);
    call_graph graph = {0};
    // Each record comes after its caller, so the search starts from the outermost functions.
    vector_each (record, &profile->records)
        visit(&nodes, node_named(&nodes, (*record)->name), cold, &graph);
    for (size_t i = 0; i < graph.count / 2; i++) {
        struct graph_function callee = graph.items[i];
        graph.items[i] = graph.items[graph.count - 1 - i];
        graph.items[graph.count - 1 - i] = callee;
    }
    u64_map_each (slot, &nodes) {
        vector_free(&((struct node *)slot->pointer)->calls);
        free(slot->pointer);
    }
    return graph;
}

void call_graph_free(call_graph *graph)
{
    vector_each (function, graph)
        vector_free(&function->records);
    vector_free(graph);
}
