// The executable mappings of one process.
#pragma once

#include "aggregator/model/binary.h"

// What became of a sample, a branch or a range.
enum fate {
    FATE_USED,
    FATE_KERNEL,
    FATE_USER, // when the kernel is profiled
    FATE_OTHER_NAMESPACE,
    FATE_UNMAPPED,      // in no mapping that we know of
    FATE_OUTSIDE_FILES, // in anonymous memory or a file that is not ELF, as JIT code is
    FATE_VDSO,
    FATE_BPF_PROGRAM,
    FATE_TRAMPOLINE,
    FATE_ZERO_ENTRY,
    FATE_WRONG_PATH,
    FATE_ABORTED,
    FATE_REPEATED,
    FATE_WITHIN_RANGE, // a branch that was not taken, which its range already counts
    FATE_IMPOSSIBLE,   // a range that runs backwards or leaves its binary
    FATE_COUNT,
};

struct mapping {
    run_addr start;
    uint64_t size;
    file_off offset;
    struct binary *binary; // set if `fate` is FATE_USED
    enum fate fate;
    bool unsearched; // anonymous, and not yet searched for moved text
};

// Sorted and disjoint. All zeros is an empty space.
typedef VECTOR(struct mapping) address_space;

// Replaces whatever `mapping` overlaps.
void address_space_map(address_space *space, struct mapping mapping);
void address_space_unmap(address_space *space, run_addr start, uint64_t size);
// Whether `mapping` overlaps any binary.
bool address_space_has_text_in(const address_space *space, const struct mapping *mapping);

// The part of `mapping` within those bounds; its size is 0 if there is none.
struct mapping mapping_part(struct mapping mapping, run_addr start, uint64_t size);

static inline bool mapping_contains(const struct mapping *mapping, run_addr address)
{
    return address.v - mapping->start.v < mapping->size;
}

static inline struct mapping *address_space_find(const address_space *space, run_addr address)
{
    size_t after = vector_upper_bound(space, start.v, address.v);
    return after && mapping_contains(&space->items[after - 1], address) ? &space->items[after - 1]
                                                                        : NULL;
}
