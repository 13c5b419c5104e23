// Translates control flow and the integer instructions that make up most compiled code. A large
// program shows each window thousands of new instructions while its thread stands still, and a
// general decoder takes ten times as long over each.
#pragma once

#include "collector/lookahead/x86_64/emit.h"
#include "collector/lookahead/x86_64/stubs.h"

enum {
    DECODE_LOOKAHEAD = 32, // bytes that may be read, though no instruction is that long
};

// Emits the instruction at `out->offset` and sets `out->next_offset`; or returns false with nothing
// emitted, if it is not one of these.
bool common_translate(struct emitter *out, const uint8_t bytes[DECODE_LOOKAHEAD]);
// Translates any other instruction, into a call of a stub or into the end of the window. Bytes that
// do not decode count as an instruction of the greatest length.
void native_translate(struct emitter *out, struct stubs *stubs,
                      const uint8_t bytes[LONGEST_INSTRUCTION]);
