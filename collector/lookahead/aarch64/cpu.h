// The modelled CPU, as the files of this folder share it.
//
// An A64 instruction is so quick to decode that none is translated or kept: the top bits of its
// word choose a handler, which takes it from there.
#pragma once

#include "collector/lookahead/arch/arch.h"

#include <string.h>

#define KERNEL_HALF (UINT64_C(1) << 55)

enum {
    SP_OR_ZERO = 31, // the instruction says which
    FLAGS_SHIFT = 28,
    WAYS_OUT = 1 << 14,
};

// All that a stub can reach. FPCR and FPSR live in the real CPU.
struct registers {
    uint64_t general[GENERAL_REGISTERS];
    uint64_t flags; // as NZCV has them
    // Packed as tightly as the CPU's vector length allows.
    _Alignas(NEON_BYTES) uint8_t vectors[VECTOR_REGISTERS * LONGEST_VECTOR];
    uint8_t predicates[PREDICATE_REGISTERS * LONGEST_VECTOR / 8];
};

struct cpu {
    struct registers registers;
    struct memory *memory;
    run_addr ip, target; // of the present instruction, and of the branch that it takes
    enum window_end end; // set with STEP_END
    uint32_t vector_bytes;
    bool has_sve; // and the thread's vectors are as long as ours
    bool has_control_stack;
    unsigned long features; // AT_HWCAP
    uint64_t thread_pointer;
    uint64_t signature_bits, signature; // see cpu_sign()
    struct {
        run_addr address;
        uint32_t size; // 0 unless an exclusive load has been made
    } monitor;
    int64_t effort_left;   // see struct window_limits
    uint64_t clock_at_end; // the virtual counter when no effort is left; 0 until it is read
    uint32_t last_ways_out[WAYS_OUT]; // digests of how blocks were left, hashed by their starts
    struct stubs *stubs;
};

enum step {
    STEP_NEXT,
    STEP_TAKEN,
    STEP_END,
};

// A system call or an unpredictable instruction ends the window with nothing changed.
typedef enum step handler(struct cpu *cpu, uint32_t word);

// Handlers are chosen by the top bits alone. Each list ends with a zeroed entry.
struct encoding {
    uint32_t mask, value;
    handler *run;
};

enum {
    DISPATCH_SHIFT = 21
};

extern const struct encoding INTEGER_ENCODINGS[], CONTROL_ENCODINGS[], SYSTEM_ENCODINGS[],
    LOAD_ENCODINGS[], ATOMIC_ENCODINGS[], STRUCTURE_ENCODINGS[], SVE_ENCODINGS[];

// Among the encodings of loads with a register offset.
handler run_atomic_operation;

static inline uint32_t field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static inline bool bit(uint32_t word, unsigned number)
{
    return word >> number & 1;
}

static inline uint64_t sign_extend(uint64_t value, unsigned width)
{
    return (uint64_t)((int64_t)(value << (64 - width)) >> (64 - width));
}

static inline uint64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return sign_extend(word >> low, width);
}

// The register numbers, by the names that Arm gives their fields. Rt is where Rd is, and Rt2 where
// Ra is.
static inline unsigned rd(uint32_t word)
{
    return field(word, 0, 5);
}

static inline unsigned rn(uint32_t word)
{
    return field(word, 5, 5);
}

static inline unsigned ra(uint32_t word)
{
    return field(word, 10, 5);
}

static inline unsigned rm(uint32_t word)
{
    return field(word, 16, 5);
}

static inline uint64_t cpu_get(const struct cpu *cpu, unsigned number)
{
    return number == SP_OR_ZERO ? 0 : cpu->registers.general[number];
}

static inline void cpu_set(struct cpu *cpu, unsigned number, uint64_t value)
{
    if (number != SP_OR_ZERO)
        cpu->registers.general[number] = value;
}

static inline uint8_t *cpu_vector(struct cpu *cpu, unsigned number)
{
    return cpu->registers.vectors + (size_t)(number % VECTOR_REGISTERS) * cpu->vector_bytes;
}

// A write to a vector register clears the rest of it.
static inline void cpu_set_vector(struct cpu *cpu, unsigned number, const void *bytes, size_t size)
{
    uint8_t *vector = cpu_vector(cpu, number);
    memmove(vector, bytes, size);
    memset(vector + size, 0, cpu->vector_bytes - size);
}

static inline bool cpu_holds(const struct cpu *cpu, unsigned condition)
{
    // For each even condition, a bit for each value of NZCV. An odd one is the opposite, but for
    // the last.
    static const uint16_t truths[] = {0xf0f0, 0xcccc, 0xff00, 0xaaaa,
                                      0x0c0c, 0xaa55, 0x0a05, 0xffff};
    bool even_holds = truths[condition / 2] >> (cpu->registers.flags >> FLAGS_SHIFT) & 1;
    return even_holds != (condition % 2 && condition != 15);
}

static inline enum step cpu_end(struct cpu *cpu, enum window_end end)
{
    cpu->end = end;
    return STEP_END;
}

// For an encoding that is undefined, or that we do not model.
static inline enum step cpu_refuse(struct cpu *cpu)
{
    return cpu_end(cpu, END_UNSUPPORTED);
}

// We lack the thread's keys, so every return address gets the same signature, and no signature is
// checked. Only a program that is about to crash can tell.
static inline uint64_t cpu_sign(const struct cpu *cpu, uint64_t pointer)
{
    return pointer | cpu->signature;
}

static inline uint64_t cpu_strip(const struct cpu *cpu, uint64_t pointer)
{
    return pointer & KERNEL_HALF ? pointer | cpu->signature_bits : pointer & ~cpu->signature_bits;
}

// In the kernel's half, its configuration decides whether the top byte goes with the signature.
static inline enum step cpu_strip_register(struct cpu *cpu, unsigned number)
{
    uint64_t pointer = cpu_get(cpu, number);
    if (cpu->signature_bits && pointer & KERNEL_HALF && pointer >> 56 != UINT8_MAX)
        return cpu_end(cpu, END_UNPREDICTABLE);
    cpu_set(cpu, number, cpu_strip(cpu, pointer));
    return STEP_NEXT;
}

// The CPU ignores the top byte of an address.
static inline run_addr untagged(uint64_t pointer)
{
    return (run_addr){sign_extend(pointer, 56)};
}
