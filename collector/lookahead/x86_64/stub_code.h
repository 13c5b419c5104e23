// Writes the machine code of one stub; see stubs.h.
#pragma once

#include "collector/lookahead/x86_64/allow.h"
#include "collector/lookahead/x86_64/cpu.h"

enum {
    LONGEST_STUB = 512,
};

// Writes to `out` code that will run at `address` and work on `registers`. The stub is called with
// `registers->host_stack` at its return address, and may change every register but rsp. Returns its
// length, or 0 if the instruction cannot be encoded in a confined form.
size_t stub_code_write(const struct decoded *decoded, const struct registers *registers,
                       const uint8_t *address, uint8_t out[LONGEST_STUB]);
