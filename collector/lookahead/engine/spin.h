// A loop that waits for another thread never ends on our frozen copy of memory, and would fill the
// window with branches that the real thread does not take.
#pragma once

#include "collector/lookahead/arch/arch.h"

// For a window at full depth, with the CPU standing at its end: if it ends in such a loop, cuts the
// loop off, or short if the thread is in it already. Runs the CPU further.
void spin_cut(struct cpu *cpu, struct memory *memory, run_addr stack, bool has_other_threads,
              struct window *window);
