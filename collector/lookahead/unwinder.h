// Turns the copy of the stack at a window's end into a call chain. It goes by the unwind tables, so
// it needs no frame pointers, and is right at every instruction.
#pragma once

#include "collector/lookahead/capture.h"

// All zeros is a new one.
struct unwinder {
    VECTOR(struct unwound_file) files; // those used last
    uint64_t uses;
    VECTOR(run_addr) chain;
};

// The chain lasts until the next call. It ends early at code that has no tables.
struct call_chain unwinder_chain(struct unwinder *unwinder, const struct layout *layout,
                                 const struct piece *piece);
void unwinder_deinit(struct unwinder *unwinder);
