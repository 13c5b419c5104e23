// Decides how often to take windows, and how deep, so that their cost is the chosen share of the
// threads' time. The pace has no bearing on the weights; see weight.h.
#pragma once

#include "collector/lookahead/window.h"

struct pacer {
    double overhead; // a share, not a percentage
    uint32_t depth;  // 0 to go by effort
    uint64_t seed;
    double mean_cost; // of a window at full size, in nanoseconds
    double yield;     // the share of attempts that give one
    double debt;      // what has been spent beyond the budget
    double age;       // running time so far
    uint64_t windows;
};

// What one pass over the running threads is to do.
struct pace {
    uint64_t interval_ns; // the threads' running time that the pass stands for
    uint64_t delay_ns;    // until the pass, jittered; time spent stopped comes on top
    struct window_limits limits;
    bool full_size;
};

void pacer_init(struct pacer *pacer, double overhead, uint32_t depth, uint64_t seed);
struct pace pacer_next(struct pacer *pacer);
// For each thread that a pass picked.
void pacer_charge(struct pacer *pacer, const struct pace *pace, uint64_t cost_ns, bool gave_window);
