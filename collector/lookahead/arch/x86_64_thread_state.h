#pragma once

#include "collector/lookahead/window/window.h"

#include <linux/audit.h>
#include <sys/user.h>

#define SECCOMP_ARCHITECTURE AUDIT_ARCH_X86_64

enum {
    REGISTER_WORDS = 16 + 32 * 8 + 8 * 2, // general, vector and x87
    XSAVE_BYTES = 2688,                   // up to the last AVX-512 register
    RED_ZONE_BYTES = 128,
};

struct thread_state {
    struct user_regs_struct general;
    run_addr rseq_area; // 0 if there is none
    bool has_shadow_stack;
    _Alignas(64) uint8_t xsave[XSAVE_BYTES]; // in the standard form
};

static inline run_addr thread_state_ip(const struct thread_state *state)
{
    return (run_addr){state->general.rip};
}

static inline run_addr thread_state_stack(const struct thread_state *state)
{
    return (run_addr){state->general.rsp};
}

static inline struct frame_registers thread_state_frame(const struct thread_state *state)
{
    return (struct frame_registers){thread_state_ip(state), thread_state_stack(state),
                                    .frame_pointer = {state->general.rbp}};
}

// Turns the state before a syscall instruction into what ptrace shows at the call's entry.
static inline void thread_state_enter_call(struct thread_state *state)
{
    state->general.orig_rax = state->general.rax;
    state->general.rip += 2;
}
