// How a profile's counts are spread, from which LLVM and GCC derive what is hot and what is cold.
#pragma once

#include "aggregator/resolve/compilers/records.h"

enum {
    CUTOFF_COUNT = 16,
};

// The hottest `lines` hold that share of the total, and the coldest of them has `smallest`.
struct cutoff {
    uint32_t millionths;
    uint64_t smallest, lines;
};

struct count_summary {
    uint64_t total, largest, largest_head, lines, functions;
    struct cutoff cutoffs[CUTOFF_COUNT];
};

// Of what is written: `outermost`, from source_profile_outermost(), and all that is inlined there.
struct count_summary count_summary_of(const struct source_profile *profile,
                                      const record_list *outermost);
// `millionths` must be one of the cutoffs.
uint64_t count_summary_smallest(const struct count_summary *summary, uint32_t millionths);
