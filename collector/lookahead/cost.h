// What an attempt at a window costs the program.
#pragma once

#include "collector/lookahead/capture.h"
#include "collector/lookahead/target/thread_picker.h"

// `our_cpu_ns` is all the CPU time that we used for it. `cpu_share` is how much of a CPU the thread
// gets when it wants one.
uint64_t cost_of(const struct capture *capture, uint64_t our_cpu_ns, double cpu_share,
                 enum load load);
