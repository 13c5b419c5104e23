// A loop that waits for another thread never ends on our frozen copy of memory, and would fill the
// window with branches that the real thread does not take.
#pragma once

#include "collector/lookahead/arch.h"

// For a window at full depth, with the CPU and `state` standing at its end: if it ends in such a
// loop, cuts the loop off. Runs the CPU further.
void spin_cut(struct cpu *cpu, struct memory *memory, const struct thread_state *state,
              bool has_other_threads, struct window *window);
