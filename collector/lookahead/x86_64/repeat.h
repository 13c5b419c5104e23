// The string instructions: movs, cmps, stos, lods and scas.
#pragma once

#include "collector/lookahead/x86_64/cpu.h"

// Runs an OP_STRING. False, with `cpu->end` set, if the window ends in it.
bool repeat_string(struct cpu *cpu, const struct uop *uop);
