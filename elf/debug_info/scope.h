// Where in the source an instruction comes from, as line tables and pseudo probes both tell it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// As the binary states it. For a probe, `line` is its index.
struct source_position {
    uint32_t line, discriminator;
};

// A function's body, in its own right or as one inlined copy.
struct scope {
    const struct scope *caller; // that it was inlined into, or NULL
    struct source_position call;
    const char *name;     // the linkage name if there is one; never NULL
    uint32_t first_line;  // 0 for probes
    unsigned gcc_version; // the major one, if GCC compiled it; or 0
    bool is_wrapper;      // made by the compiler, only to pass a call on
    uint64_t checksum;    // of its control flow; 0 except for probes
};

struct source_place {
    const struct scope *scope; // the innermost; NULL if nothing is known
    struct source_position position;
};
