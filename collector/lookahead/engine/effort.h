// Windows start in proportion to time. If each held the same number of branches, slow code would
// get too much weight; so each instead covers about the same time of the real thread, by this
// estimate in quarter cycles. docs/figures.md says how the weights were chosen.
#pragma once

#include <stdint.h>

enum {
    EFFORT_PER_INSTRUCTION = 1,
    EFFORT_PER_BRANCH = 8,
    EFFORT_PER_SURPRISE = 24,  // a block is left in another way than last time
    EFFORT_PER_DATA_PAGE = 32, // on first touch
    EFFORT_PER_FAR_PAGE = 300, // more for each beyond NEAR_PAGES, which misses the TLB and caches
    NEAR_PAGES = 256,
    EFFORT_PER_REPEAT = 128, // to start a repeated string instruction
    EFFORT_PER_ELEMENT = 8,  // of one that goes an element at a time
    BYTES_PER_EFFORT = 4,    // of one that does not
};

static inline int64_t effort_of_pages(int64_t pages)
{
    return pages * EFFORT_PER_DATA_PAGE +
           (pages > NEAR_PAGES ? (pages - NEAR_PAGES) * EFFORT_PER_FAR_PAGE : 0);
}

// For a window that is limited by depth alone: enough for any real code, yet soon used up.
static inline uint64_t effort_bound(uint32_t depth)
{
    return (uint64_t)depth * 256 + (1 << 20);
}
