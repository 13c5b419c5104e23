// Decides how often to take windows, so that their cost is the chosen share of the threads' time,
// and how deep, so that stops are as short as was asked. Neither has a bearing on the weights; see
// weight.h.
#pragma once

#include "collector/lookahead/window/window.h"
#include "collector/source/maturity.h"

struct pace_settings {
    double overhead;      // a share, not a percentage
    bool starts_dense;    // and ignores `overhead` until it has converged, up to a set cost
    uint32_t depth;       // 0 to go by effort
    uint64_t max_stop_ns; // for all the stops of a window together
};

struct pacer {
    struct pace_settings settings;
    uint64_t seed;
    double allowance; // left for the dense start, in nanoseconds as are the next three
    double mean_cost; // of a window at full size
    double debt;      // what has been spent beyond the budget
    double age;       // running time so far
    double yield;     // the share of attempts that give a window
    double effort;    // of a window at full size
    uint64_t windows;
    enum maturity maturity; // set by the caller; may fall when the program changes phase
};

// What one pass over the running threads is to do.
struct pace {
    uint64_t interval_ns; // the threads' running time that the pass stands for
    uint64_t delay_ns;    // until the pass, jittered; time spent stopped comes on top
    struct window_limits limits;
    bool full_size;
};

// What came of one thread that a pass picked.
struct attempt {
    uint64_t running_ns; // the CPU time that the pick stands for
    uint64_t cost_ns, stopped_ns;
    bool gave_window;
    bool met_deadline;
};

void pacer_init(struct pacer *pacer, struct pace_settings settings, uint64_t seed);
struct pace pacer_next(struct pacer *pacer);
void pacer_charge(struct pacer *pacer, const struct pace *pace, struct attempt attempt);
// The running time after which the budget would allow for a cost beside that of the windows.
uint64_t pacer_time_to_afford(const struct pacer *pacer, uint64_t cost_ns);
