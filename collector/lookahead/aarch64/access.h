// The modelled CPU's reads and writes. Each that fails has set `cpu->end`.
#pragma once

#include "collector/lookahead/aarch64/cpu.h"

// A copy of a fixed size is a single instruction.
static inline void copy_sized(void *to, const void *from, size_t size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size == 1)
        memcpy(to, from, 1);
    else
        memcpy(to, from, size);
}

static inline bool cpu_read(struct cpu *cpu, uint64_t pointer, void *bytes, size_t size)
{
    uint8_t *at_hand;
    if (tlb_find(cpu->memory->readable, untagged(pointer), size, &at_hand)) {
        copy_sized(bytes, at_hand, size);
        return true;
    }
    bool succeeded = memory_read(cpu->memory, untagged(pointer), bytes, size);
    cpu->end = cpu->memory->failure;
    return succeeded;
}

static inline bool cpu_write(struct cpu *cpu, uint64_t pointer, const void *bytes, size_t size)
{
    uint8_t *at_hand;
    if (tlb_find(cpu->memory->writable, untagged(pointer), size, &at_hand)) {
        copy_sized(at_hand, bytes, size);
        return true;
    }
    bool succeeded = memory_write(cpu->memory, untagged(pointer), bytes, size);
    cpu->end = cpu->memory->failure;
    return succeeded;
}

// The register Rn, as the base of an address. The stack pointer must be aligned for that.
static inline bool cpu_base(struct cpu *cpu, uint32_t word, uint64_t *base)
{
    *base = cpu->registers.general[rn(word)];
    if (__builtin_expect(rn(word) != SP_OR_ZERO || *base % 16 == 0, 1))
        return true;
    cpu->end = END_FAULT;
    return false;
}

// `option` is UXTB to SXTX, from 0 to 7.
static inline uint64_t extended(uint64_t value, unsigned option)
{
    unsigned width = 8U << (option & 3);
    return option & 4 ? sign_extend(value, width) : value << (64 - width) >> (64 - width);
}
