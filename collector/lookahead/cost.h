// What an attempt at a window costs the program.
#pragma once

#include "collector/lookahead/finding.h"

// `our_cpu_ns` is all the CPU time that we used for it. `cpu_share` is how much of a CPU the thread
// gets when it wants one, and `crowded` says that no CPU was spare.
uint64_t cost_of(const struct finding *finding, uint64_t our_cpu_ns, double cpu_share,
                 bool crowded);
