// How well a profile covers its binary, by BOLT's measure. A function's density is the number of
// its bytes that were seen running, over its size. The profile's is the lowest among the densest
// functions that together hold 99% of the counts. It grows in proportion to the length of the run.
// Weights say which functions hold the counts, but add nothing to what was seen.
#pragma once

#include "aggregator/resolve/edges.h"

// BOLT asks for more samples below this.
#define DENSITY_WANTED 60.0

struct coverage {
    size_t functions_hit;
    double density;
};

struct coverage coverage_measure(struct linked_profile *linked, const edge_list *edges);
