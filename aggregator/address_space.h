// The executable mappings of one process.
#pragma once

#include "aggregator/binary.h"

// What became of a sample, a branch or a range.
enum fate {
    FATE_USED,
    FATE_KERNEL,
    FATE_UNMAPPED,      // in no mapping that we know of
    FATE_OUTSIDE_FILES, // in anonymous memory or a file that is not ELF, as JIT code is
    FATE_VDSO,
    FATE_ZERO_ENTRY,
    FATE_WRONG_PATH,
    FATE_ABORTED,
    FATE_IMPOSSIBLE, // a range that runs backwards or leaves its binary
    FATE_COUNT,
};

struct mapping {
    run_addr start;
    uint64_t size;
    file_off offset;
    struct binary *binary; // set if `fate` is FATE_USED
    enum fate fate;
};

// Sorted and disjoint. All zeros is an empty space.
typedef VECTOR(struct mapping) address_space;

// Replaces whatever `mapping` overlaps.
void address_space_map(address_space *space, struct mapping mapping);
void address_space_copy(address_space *to, const address_space *from);

static inline bool mapping_contains(const struct mapping *mapping, run_addr address)
{
    return address.v - mapping->start.v < mapping->size;
}

static inline const struct mapping *address_space_find(const address_space *space, run_addr address)
{
    size_t after = vector_upper_bound(space, start.v, address.v);
    return after && mapping_contains(&space->items[after - 1], address) ? &space->items[after - 1]
                                                                        : NULL;
}
