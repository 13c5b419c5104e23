// Runs on the real CPU what the interpreter does not model. A stub loads the registers that one
// allowed instruction uses, runs it, and stores them. The instruction is encoded anew from its
// decoded form, with the memory operand pointed at scratch memory; the target's bytes never run.
#pragma once

#include "collector/lookahead/x86_64/allow.h"
#include "collector/lookahead/x86_64/cpu.h"

typedef uint32_t stub_offset;

// Also makes the CPU, which stubs must find within 2 GiB of themselves. NULL with errno set on
// failure.
struct stubs *stubs_create(struct cpu **cpu);
// As cpu_prepare().
bool stubs_prepare(struct stubs *stubs);
void stubs_forget(struct stubs *stubs);

// Finds or makes the stub for an instruction with PERMISSION_RUN, whose encoding is `bytes`. False
// if it cannot be encoded, or there is no room.
bool stubs_get(struct stubs *stubs, const struct decoded *decoded, const uint8_t *bytes,
               stub_offset *offset);

// False if the instruction faulted.
bool stubs_run(struct stubs *stubs, stub_offset offset);

enum {
    LONGEST_STUB = 512,
};

// Writes to `out` code that will run at `address` and work on `registers`. The stub is called with
// `registers->host_stack` at its return address, and may change every register but rsp. Returns its
// length, or 0 if the instruction cannot be encoded in a confined form.
size_t stub_code_write(const struct decoded *decoded, const struct registers *registers,
                       const uint8_t *address, uint8_t out[LONGEST_STUB]);
