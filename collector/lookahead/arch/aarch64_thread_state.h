#pragma once

#include "collector/lookahead/window/window.h"

#include <linux/audit.h>
#include <sys/user.h>

#define SECCOMP_ARCHITECTURE AUDIT_ARCH_AARCH64

enum {
    INSTRUCTION_BYTES = 4,
    CALL_NUMBER_REGISTER = 8,
    FRAME_REGISTER = 29,
    LINK_REGISTER = 30,
    GENERAL_REGISTERS = 32, // with the stack pointer
    VECTOR_REGISTERS = 32,
    PREDICATE_REGISTERS = 16,
    NEON_BYTES = 16,
    LONGEST_VECTOR = 256, // bytes; a predicate has a bit for each
    SVE_BYTES = VECTOR_REGISTERS * LONGEST_VECTOR + PREDICATE_REGISTERS * LONGEST_VECTOR / 8,
    REGISTER_WORDS = GENERAL_REGISTERS + SVE_BYTES / 8,
    RED_ZONE_BYTES = 0,
};

// What the registers do not say of the system call that the thread is in.
struct call_state {
    bool exists, is_doubtful;
    bool hides_x7; // which ptrace uses to tell a call's entry from its exit
    int32_t number;
    run_addr instruction;
    uint64_t first_argument;
    long result;
};

// The start of NT_ARM_SVE. Each vector register follows, then each predicate.
struct sve_registers {
    uint32_t size, most_size;
    uint16_t vector_bytes, most_vector_bytes;
    uint16_t flags, reserved;
    uint8_t bytes[SVE_BYTES];
};

enum {
    SVE_IS_LIVE = 1 // a flag; without it, all but the NEON registers are zero
};

struct thread_state {
    struct {
        struct user_regs_struct registers;
        struct call_state call;
    } general;
    run_addr rseq_area; // 0 if there is none
    uint64_t thread_pointer;
    uint64_t signature_bits; // of a pointer; 0 if the CPU has no pointer authentication
    bool signs;              // its keys for return addresses are enabled
    bool has_control_stack;
    bool is_modelled; // it is not in SME's streaming mode, and has not used 8-bit floats
    struct user_fpsimd_struct neon;
    struct sve_registers sve; // `vector_bytes` is 0 if the CPU has no SVE
};

static inline run_addr thread_state_ip(const struct thread_state *state)
{
    return (run_addr){state->general.registers.pc};
}

static inline run_addr thread_state_stack(const struct thread_state *state)
{
    return (run_addr){state->general.registers.sp};
}

static inline struct frame_registers thread_state_frame(const struct thread_state *state)
{
    const unsigned long long *x = state->general.registers.regs;
    return (struct frame_registers){thread_state_ip(state),
                                    thread_state_stack(state),
                                    {x[FRAME_REGISTER]},
                                    {x[LINK_REGISTER]},
                                    state->signature_bits};
}

// Turns the state before an svc instruction into what ptrace shows at the call's entry.
static inline void thread_state_enter_call(struct thread_state *state)
{
    struct user_regs_struct *registers = &state->general.registers;
    state->general.call =
        (struct call_state){.exists = true,
                            .number = (int32_t)registers->regs[CALL_NUMBER_REGISTER],
                            .instruction = {registers->pc},
                            .first_argument = registers->regs[0]};
    registers->pc += INSTRUCTION_BYTES;
}

static inline bool is_svc(uint32_t word)
{
    return (word & 0xffe0001f) == 0xd4000001;
}
