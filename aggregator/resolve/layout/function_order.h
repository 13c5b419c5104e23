// Orders functions by the call-chain clustering of Ottoni and Maher, "Optimizing Function Placement
// for Large-Scale Data-Center Applications" (2017): each goes behind its most frequent caller.
#pragma once

#include "aggregator/resolve/layout/graph.h"

// Returns all nodes. A node's count is that of its bytes, on average.
node_list function_order_of(const struct graph *graph);
