// Runs uops.
#pragma once

#include "collector/lookahead/x86_64/cpu.h"

void interpret_init(void);

// Runs from `uop` until the block is left, and returns the uop that left it, with `cpu->ip` at its
// destination. Returns NULL, with `cpu->end` set, if the window ends first.
const struct uop *interpret(struct cpu *cpu, const struct uop *uop);
// Runs one uop that stays in its block. False if it ends the window.
bool interpret_one(struct cpu *cpu, const struct uop *uop);
// Runs an OP_STRING. False, with `cpu->end` set, if the window ends in it.
bool repeat_string(struct cpu *cpu, const struct uop *uop);

// What interpret() calls for a uop of that operation.
typedef const struct uop *handler(struct cpu *cpu, const struct uop *uop);
handler *interpret_handler(enum operation operation);
