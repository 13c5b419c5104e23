// Runs on the real CPU the instructions that only compute, and that the handlers do not model. A
// stub loads each register that the instruction's fields may name, runs it, and stores each that it
// may have written.
#pragma once

#include "collector/lookahead/aarch64/cpu.h"

// NULL with errno set on failure.
struct stubs *stubs_create(void);
// As cpu_prepare().
bool stubs_prepare(struct stubs *stubs);
void stubs_forget(struct stubs *stubs);

// The instruction must be from a group of encodings that the architecture keeps for data
// processing. It must not use the stack pointer, the program counter, FFR or a key.
handler stubs_run;
