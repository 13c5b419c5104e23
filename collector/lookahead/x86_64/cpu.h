// The modelled CPU, as the files of this folder share it.
#pragma once

#include "collector/lookahead/arch/arch.h"
#include "collector/lookahead/x86_64/uop.h"

enum {
    VECTOR_BYTES = 64,
    VECTOR_REGISTERS = 32,
    MASK_REGISTERS = 8,
    MXCSR_DEFAULT = 0x1f80,
};

// The arithmetic flags as `lahf; seto %al` leaves them in ax.
typedef uint16_t packed_flags;

enum {
    PACKED_OVERFLOW = 1,
    PACKED_CARRY = 1 << 8,
    PACKED_ZERO = 1 << 14,
};

enum {
    RFLAGS_LOW_ARITHMETIC = 0xd5,
    RFLAGS_TRAP = 1 << 8,
    RFLAGS_DIRECTION = 1 << 10,
    RFLAGS_OVERFLOW = 1 << 11,
    RFLAGS_RESUME = 1 << 16,
    RFLAGS_ALIGNMENT_CHECK = 1 << 18,
    RFLAGS_MODELLED = RFLAGS_LOW_ARITHMETIC | RFLAGS_DIRECTION | RFLAGS_OVERFLOW,
};

// All that a native stub can reach. The x87 registers and MXCSR live in the real CPU.
struct registers {
    uint64_t general[REGISTER_COUNT];
    packed_flags flags;
    uint64_t host_stack;
    uint8_t *operand; // within `scratch`
    uint64_t masks[MASK_REGISTERS];
    _Alignas(VECTOR_BYTES) uint8_t vectors[VECTOR_REGISTERS][VECTOR_BYTES];
    uint8_t scratch[2 * VECTOR_BYTES]; // stands in for the memory operand
};

struct cpu {
    struct registers registers;
    struct memory *memory;
    run_addr ip;           // valid between blocks
    enum window_end end;   // set by a uop that ends the window
    int64_t effort_left;   // see struct window_limits
    uint64_t other_rflags; // those that are not in `registers.flags`
    uint64_t loaded;       // the result of the last read
    uint64_t clock_at_end; // the time-stamp counter when no effort is left; 0 until it is read
    uint32_t number;       // of the real CPU that it stands for
    bool has_shadow_stack;
    struct blocks *blocks;
    struct stubs *stubs;
};

static inline uint64_t cpu_rflags(const struct cpu *cpu)
{
    packed_flags flags = cpu->registers.flags;
    return cpu->other_rflags | (flags >> 8 & RFLAGS_LOW_ARITHMETIC) |
           (flags & PACKED_OVERFLOW ? RFLAGS_OVERFLOW : 0);
}

static inline void cpu_set_rflags(struct cpu *cpu, uint64_t rflags)
{
    cpu->registers.flags =
        (packed_flags)((rflags & RFLAGS_LOW_ARITHMETIC) << 8 | !!(rflags & RFLAGS_OVERFLOW));
    cpu->other_rflags = rflags & ~(uint64_t)(RFLAGS_LOW_ARITHMETIC | RFLAGS_OVERFLOW);
}

// A write of 32 bits clears the upper half; narrower ones leave the rest alone.
static inline void cpu_write_register(struct cpu *cpu, unsigned number, enum width width,
                                      uint64_t value)
{
    uint64_t *slot = &cpu->registers.general[number];
    uint64_t mask = UINT64_MAX >> (64 - (8 << width));
    *slot = (value & mask) | (width >= DWORD ? 0 : *slot & ~mask);
}
