// One type for each kind of address. They often coincide, so mixing them up survives easy tests.
#pragma once

#include <stdint.h>

// As sampled in a process.
typedef struct {
    uint64_t v;
} run_addr;

// A position in an ELF file. Counts are keyed by these.
typedef struct {
    uint64_t v;
} file_off;

// As symbols and written profiles state it.
typedef struct {
    uint64_t v;
} link_addr;
