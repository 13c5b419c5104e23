// Translates control flow and the integer instructions that make up most compiled code. A large
// program shows each window thousands of new instructions while its thread stands still, and a
// general decoder takes ten times as long over each.
#pragma once

#include "collector/lookahead/x86_64/emit.h"

enum {
    DECODE_LOOKAHEAD = 32, // bytes that may be read, though no instruction is that long
};

// Emits the instruction at `out->offset` and sets `out->next_offset`; or returns false with nothing
// emitted, if it is not one of these.
bool common_translate(struct emitter *out, const uint8_t bytes[DECODE_LOOKAHEAD]);
