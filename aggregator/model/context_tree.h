// One binary's counts by calling context. A context is the chain of calls within the binary that
// led to some code. It starts anew below a frame of another binary, and never holds the same calls
// twice in a row, so recursion adds none.
#pragma once

#include "aggregator/model/trace_table.h"
#include "base/vector.h"

// IDs start at 1, and a caller's is lower than its callees'.
typedef uint32_t context_id;

enum {
    NO_CALLER = 0,
    CONTEXT_DEPTH_LIMIT = 512, // a deeper chain starts anew
};

struct context {
    context_id caller;
    uint32_t depth;
    file_off return_address;
};

// All zeros is an empty tree.
struct context_tree {
    VECTOR(struct context) contexts;
    struct trace_table index; // {caller, return address} -> 1 + the context
    // Keyed by context_key(). `calls` has all branches to a function's entry, by caller's context.
    struct trace_table ranges, calls;
    uint64_t offered; // runs of samples that had a call chain, whether or not it was usable
};

// `count` times from `first` to `second`.
struct context_count {
    context_id context;
    file_off first, second;
    uint64_t count;
};

static inline struct trace_key context_key(context_id context, file_off first, file_off second)
{
    return (struct trace_key){{context}, first, second};
}

static inline struct context_count context_count_of(const struct trace *trace)
{
    return (struct context_count){(context_id)trace->key.from.v, trace->key.to, trace->key.end,
                                  trace->count};
}

static inline const struct context *context_tree_get(const struct context_tree *tree, context_id id)
{
    return &tree->contexts.items[id - 1];
}

// The context inside the call that returns to that address.
context_id context_tree_enter(struct context_tree *tree, context_id caller,
                              file_off return_address);
// In both, `factor` multiplies the counts.
void context_tree_add(struct context_tree *tree, const struct context_tree *from, uint64_t factor);
void context_tree_scale(struct context_tree *tree, uint64_t factor);
// A copy whose IDs depend on the contexts alone, and not on the order in which they were met.
struct context_tree context_tree_sorted(const struct context_tree *tree);
void context_tree_clear(struct context_tree *tree);
