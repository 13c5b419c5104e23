// Memory for code that we generate, seen twice so that no page is both writable and executable.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_space {
    uint8_t *writable;
    const uint8_t *executable;
};

// Also returns `data_bytes` of ordinary memory just after the code, in reach of relative
// operands. NULL with errno set on failure.
void *code_space_init(struct code_space *space, size_t code_bytes, size_t data_bytes);
// Faults in both views from `*touched` up to `wanted`, so that no page fault falls within a stop.
void code_space_touch(const struct code_space *space, size_t *touched, size_t wanted);
