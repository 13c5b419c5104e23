// Pieces of code with the jumps or calls between them: what a layout is made from.
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct graph_node {
    uint64_t size; // in bytes, and above 0
    uint64_t count;
};

// From and to indexes of nodes. There is one for each pair at most, and none from a node to itself.
struct graph_arc {
    uint32_t from, to;
    uint64_t count;
};

struct graph {
    VECTOR(struct graph_node) nodes;
    VECTOR(struct graph_arc) arcs;
};

typedef VECTOR(uint32_t) node_list;

static inline void graph_deinit(struct graph *graph)
{
    vector_free(&graph->nodes);
    vector_free(&graph->arcs);
}
