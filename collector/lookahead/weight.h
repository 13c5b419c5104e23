// How many times a window counts: the CPU time that it stands for, over the time that it takes to
// run. Weighted counts thus estimate real executions, whatever the pace, the load or the run.
#pragma once

#include "collector/lookahead/window/window.h"

// For a window that was given `limits`, and came to `end` having used `effort`. It is rounded at
// random, and is at least 1.
uint32_t weight_of_window(uint64_t stands_for_ns, struct window_limits limits, enum window_end end,
                          uint64_t effort, uint64_t *seed);
