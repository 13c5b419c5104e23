// The control-flow edges that perf2bolt derives from traces: taken branches other than returns,
// and a fall-through wherever a straight run crosses into a new block.
#pragma once

#include "aggregator/resolve/linked.h"

// An end outside every function is a zeroed site.
struct edge {
    struct site from, to;
    uint64_t count, mispredicts;
};

typedef VECTOR(struct edge) edge_list;

// Fills the empty `edges`: each once, by address. Where the binary has BOLT's table, they are
// translated.
void edges_derive(struct linked_profile *linked, edge_list *edges);

// Where the trace's range starts as far as edges go: at the call, if it is a return to a new block.
link_addr edges_range_start(struct linked_profile *linked, const struct linked_trace *trace);
