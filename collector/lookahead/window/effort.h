// Effort estimates how long the thread takes to run a window, in quarter cycles; weight.h says what
// for. docs/figures.md says how the figures were chosen.
#pragma once

#include <stdint.h>

enum {
    EFFORT_PER_CYCLE = 4,
    EFFORT_PER_NS = 12,
    EFFORT_PER_INSTRUCTION = 1,
    EFFORT_PER_BRANCH = 8,
    EFFORT_PER_SURPRISE = 24,  // a block is left in another way than last time
    EFFORT_PER_DATA_PAGE = 32, // on first touch
    // Replaces the above for a page that is not among the last WARM_PAGES that windows touched, and
    // so is likely to miss the TLB and the caches. It is more where memory is measured to be
    // slower.
    EFFORT_PER_COLD_PAGE = 1300,
    WARM_PAGES = 4096,
    EFFORT_PER_CLOCK_READ = 160,
    EFFORT_PER_SYSTEM_CALL = 1200, // in user mode, which finds its caches and predictors colder
    EFFORT_PER_REPEAT = 128,       // to start a repeated string instruction
    EFFORT_PER_ELEMENT = 8,        // for each step of a string instruction
    BYTES_PER_EFFORT = 4,          // for the bytes that a string instruction covers
};

// For a window that is limited by depth alone: enough for any real code, yet soon used up.
static inline uint64_t effort_bound(uint32_t depth)
{
    return (uint64_t)depth * 256 + (1 << 20);
}
