// Orders the blocks of a function by the extended TSP measure of Newell and Pupyrev, "Improved
// Basic Block Reordering" (2020), which rewards fall-throughs and, far less, short jumps.
#pragma once

#include "aggregator/resolve/layout/graph.h"

// Returns all nodes. Node 0 is the entry, and stays first.
node_list block_order_of(const struct graph *graph);
