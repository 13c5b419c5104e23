// The functions of a profile with contexts, and an order in which callers come before callees.
#pragma once

#include "aggregator/resolve/compilers/records.h"

struct graph_function {
    const char *name;
    record_list records; // all its contexts
};

typedef VECTOR(struct graph_function) call_graph;

// Calls that were made at most `cold` times do not bear on the order. Within a cycle, the hottest
// calls are followed first.
call_graph call_graph_top_down(const struct source_profile *profile, uint64_t cold);
void call_graph_free(call_graph *graph);
