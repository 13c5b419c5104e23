// Runs uops.
#pragma once

#include "collector/lookahead/x86_64/cpu.h"

void interpret_init(void);

// Runs from `uop` until the block is left, and returns the uop that left it, with `cpu->ip` at its
// destination. Returns NULL, with `cpu->end` set, if the window ends first.
const struct uop *interpret(struct cpu *cpu, const struct uop *uop);
