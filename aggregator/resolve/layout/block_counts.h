// A binary's counts on the blocks of its basic-block address map.
#pragma once

#include "aggregator/resolve/layout/graph.h"
#include "aggregator/resolve/linked.h"
#include "elf/block_map.h"

// A function that ran. Its graph has the blocks that did, and the entry as node 0.
struct counted_function {
    link_addr entry;
    struct graph graph;
    node_list block_ids; // by node
    double weight;       // its bytes, each as often as it ran
};

struct block_counts {
    VECTOR(struct counted_function) functions;
    struct graph calls;     // node N is function N, with the size of its blocks that ran
    double unmapped_weight; // of code that has no map, as in struct counted_function
};

// Fills a zeroed one.
void block_counts_init(struct block_counts *counts, struct linked_profile *linked,
                       const struct block_map *map);
void block_counts_deinit(struct block_counts *counts);
