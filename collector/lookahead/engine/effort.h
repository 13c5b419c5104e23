// Windows start in proportion to time. If each held the same number of branches, slow code would
// get too much weight; so each instead covers about the same time of the real thread, by this
// estimate in quarter cycles. docs/figures.md says how the weights were chosen.
#pragma once

#include <stdint.h>

extern int64_t TUNE[4];
#define EFFORT_PER_INSTRUCTION TUNE[0]
#define EFFORT_PER_BRANCH TUNE[1]
#define EFFORT_PER_NEW_BLOCK TUNE[2]
#define EFFORT_PER_PAGE TUNE[3]

// For a window that is limited by depth alone: enough for any real code, yet soon used up.
static inline uint64_t effort_bound(uint32_t depth)
{
    return (uint64_t)depth * 256 + (1 << 20);
}
