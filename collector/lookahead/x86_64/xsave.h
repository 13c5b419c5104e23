// Moves vector and mask registers to and from XSAVE areas: the kernel's, at the start of a window,
// and the one that the dynamic linker keeps around each lazy binding.
#pragma once

#include "collector/lookahead/x86_64/cpu.h"

enum xsave_action {
    XSAVE_STANDARD,
    XSAVE_COMPACT,
    XSAVE_RESTORE,
};

void xsave_init(void);
void xsave_load_vectors(struct registers *registers, const uint8_t area[XSAVE_BYTES]);
// Runs xsave, xsavec or xrstor. False, with `cpu->end` set, if the window ends there, as it does
// for any state but that of the vector and mask registers.
bool xsave_run(struct cpu *cpu, enum xsave_action action, run_addr address);
