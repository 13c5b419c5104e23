#include "aggregator/model/context_tree.h"

#include "aggregator/model/worth.h"

// Folds recursion. The caller's chain has no repeated sequence of calls, so the new call can only
// complete one at the end. Dropping that repeat leaves an existing ancestor.
static context_id find_or_add(struct context_tree *tree, context_id caller, file_off return_address)
{
    uint64_t calls[CONTEXT_DEPTH_LIMIT + 1] = {return_address.v}; // innermost first
    context_id ids[CONTEXT_DEPTH_LIMIT + 1];
    uint32_t depth = 1;
    for (context_id id = caller; id; id = context_tree_get(tree, id)->caller) {
        ids[depth] = id;
        calls[depth++] = context_tree_get(tree, id)->return_address.v;
    }
    for (size_t period = 1; 2 * period <= depth; period++) {
        if (memcmp(calls, calls + period, period * sizeof *calls) == 0)
            return ids[period];
    }
    vector_push(&tree->contexts, (struct context){caller, depth, return_address});
    return (context_id)tree->contexts.count;
}

context_id context_tree_enter(struct context_tree *tree, context_id caller, file_off return_address)
{
    if (caller && context_tree_get(tree, caller)->depth == CONTEXT_DEPTH_LIMIT)
        caller = NO_CALLER;
    struct trace_key key = context_key(caller, return_address, (file_off){0});
    const struct trace *known = trace_table_find(&tree->index, key);
    if (known)
        return (context_id)(known->count - 1);
    context_id id = find_or_add(tree, caller, return_address);
    trace_table_add(&tree->index, key, 1 + (uint64_t)id, 0);
    return id;
}

static void add_table(struct trace_table *table, const struct trace_table *from,
                      const context_id *new_ids, uint64_t factor)
{
    trace_table_each (trace, from) {
        struct context_count entry = context_count_of(trace);
        struct trace_key key = context_key(new_ids[entry.context], entry.first, entry.second);
        struct trace *sum = trace_table_entry(table, key);
        sum->count = count_add(sum->count, entry.count, factor);
    }
}

static void add_counts(struct context_tree *tree, const struct context_tree *from,
                       const context_id *new_ids, uint64_t factor)
{
    add_table(&tree->ranges, &from->ranges, new_ids, factor);
    add_table(&tree->calls, &from->calls, new_ids, factor);
    tree->offered = count_add(tree->offered, from->offered, factor);
}

void context_tree_add(struct context_tree *tree, const struct context_tree *from, uint64_t factor)
{
    AUTO_FREE context_id *new_ids = xcalloc(from->contexts.count + 1, sizeof *new_ids);
    for (context_id id = 1; id <= from->contexts.count; id++) {
        const struct context *context = context_tree_get(from, id);
        new_ids[id] = context_tree_enter(tree, new_ids[context->caller], context->return_address);
    }
    add_counts(tree, from, new_ids, factor);
}

void context_tree_scale(struct context_tree *tree, uint64_t factor)
{
    trace_table_scale(&tree->ranges, factor);
    trace_table_scale(&tree->calls, factor);
    tree->offered = count_add(0, tree->offered, factor);
}

struct numbered_context {
    struct context context;
    context_id id;
};

static int compare_contexts(const void *left, const void *right)
{
    const struct context *a = left, *b = right;
    int order = COMPARE(a->depth, b->depth) ?: COMPARE(a->caller, b->caller);
    return order ?: COMPARE(a->return_address.v, b->return_address.v);
}

struct context_tree context_tree_sorted(const struct context_tree *tree)
{
    size_t count = tree->contexts.count;
    AUTO_FREE context_id *new_ids = xcalloc(count + 1, sizeof *new_ids);
    AUTO_VECTOR VECTOR(struct numbered_context) all = {0};
    for (context_id id = 1; id <= count; id++)
        vector_push(&all, (struct numbered_context){*context_tree_get(tree, id), id});
    vector_sort(&all, compare_contexts);
    struct context_tree sorted = {0};
    for (size_t first = 0, end = 0; first < count;) {
        for (; end < count && all.items[end].context.depth == all.items[first].context.depth; end++)
            all.items[end].context.caller = new_ids[all.items[end].context.caller];
        qsort(all.items + first, end - first, sizeof *all.items, compare_contexts);
        for (; first < end; first++) {
            const struct context *context = &all.items[first].context;
            new_ids[all.items[first].id] =
                context_tree_enter(&sorted, context->caller, context->return_address);
        }
    }
    add_counts(&sorted, tree, new_ids, 1);
    return sorted;
}

void context_tree_clear(struct context_tree *tree)
{
    vector_free(&tree->contexts);
    trace_table_clear(&tree->index);
    trace_table_clear(&tree->ranges);
    trace_table_clear(&tree->calls);
    tree->offered = 0;
}
