// Windows start in proportion to time, so each counts for the time that it stands for over the
// time that it takes to run. This estimates the latter, in quarter cycles. docs/figures.md says how
// the figures were chosen.
#pragma once

#include <stdint.h>

enum {
    EFFORT_PER_CYCLE = 4,
    EFFORT_PER_NS = 12,
    EFFORT_PER_INSTRUCTION = 1,
    EFFORT_PER_BRANCH = 8,
    EFFORT_PER_SURPRISE = 24,  // a block is left in another way than last time
    EFFORT_PER_DATA_PAGE = 32, // on first touch
    // Instead, for one that is not among the last WARM_PAGES that windows touched. It is likely to
    // miss the TLB and the caches.
    EFFORT_PER_COLD_PAGE = 1300,
    WARM_PAGES = 4096,
    EFFORT_PER_CLOCK_READ = 160,
    EFFORT_PER_SYSTEM_CALL = 1200, // in user mode, which finds its caches and predictors colder
    EFFORT_PER_REPEAT = 128,       // to start a repeated string instruction
    EFFORT_PER_ELEMENT = 8,        // of one that goes an element at a time
    BYTES_PER_EFFORT = 4,          // of one that does not
};

// For a window that is limited by depth alone: enough for any real code, yet soon used up.
static inline uint64_t effort_bound(uint32_t depth)
{
    return (uint64_t)depth * 256 + (1 << 20);
}
