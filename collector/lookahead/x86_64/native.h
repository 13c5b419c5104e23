// Translates any instruction that common_translate() does not: into a call of a stub, or into the
// end of the window.
#pragma once

#include "collector/lookahead/x86_64/emit.h"
#include "collector/lookahead/x86_64/stubs.h"

// Sets `out->next_offset`; for bytes that are no instruction, as if they were the longest.
void native_translate(struct emitter *out, struct stubs *stubs,
                      const uint8_t bytes[LONGEST_INSTRUCTION]);
