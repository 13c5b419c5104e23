// All that look-ahead needs from an architecture. Each has a folder that implements this file.
#pragma once

#include "collector/lookahead/pages/memory.h"

#include <sys/types.h>

// Each has struct thread_state, of which `general` is all that thread_state_read_general() fills,
// and the same constants and inline functions.
#ifdef __x86_64__
#include "collector/lookahead/arch/x86_64_thread_state.h"
#else
#include "collector/lookahead/arch/aarch64_thread_state.h"
#endif

// ---- In the collector, on a thread that it holds stopped. False if the thread is gone.

bool thread_state_read_general(struct thread_state *state, pid_t thread);
// The vector and other state, which only a window needs.
bool thread_state_read_extended(struct thread_state *state, pid_t thread);
// A stop at the edge of a system call may hide a register. This takes it from `foreseen`, which is
// the state before that call. False if that is needed and NULL; any other kind of stop shows all.
bool thread_state_complete(struct thread_state *state, const struct thread_state *foreseen);

struct system_call {
    long number; // a SYS_* value
    uint64_t arguments[6];
    long result;   // minus errno on failure
    uint32_t mark; // from thread_restart_call(), or 0
    // When the call began, on CLOCK_MONOTONIC, if our caller knows that; else 0.
    uint64_t entered_at;
    // It may not have been made, or a signal handler may have run since. The first argument would
    // then be wrong.
    bool is_doubtful;
};

// Results that the kernel acts on before the thread sees them. Unless it says otherwise here, the
// thread makes the call again, or gets EINTR if a signal handler runs first.
enum {
    RESTART_AS_HANDLER_ASKS = -512, // ERESTARTSYS
    RESTART_UNLESS_HANDLED = -514,  // ERESTARTNOHAND
    RESTART_BY_OTHER_CALL = -516,   // ERESTART_RESTARTBLOCK: it calls restart_syscall instead
    // Ours, for a thread that stands at the call. It is one of the above, or the call is yet to be
    // made.
    RESTART_UNSEEN = -515,
};

enum {
    CALL_MARK_BITS = 31
};

// Whether the thread goes on after the call, rather than making it again.
static inline bool system_call_is_over(const struct system_call *call)
{
    return call->result < RESTART_BY_OTHER_CALL || call->result > RESTART_AS_HANDLER_ASKS;
}

// False unless the thread stopped on its way out of a system call.
bool thread_state_system_call(const struct thread_state *state, struct system_call *call);
// False for a call made in the 32-bit way, whose number and arguments mean something else.
bool thread_state_call_is_native(const struct thread_state *state);

// `size` bytes of its stack that hold nothing, as a signal handler may overwrite them.
static inline run_addr thread_state_spare_stack(const struct thread_state *state, size_t size)
{
    return (run_addr){(thread_state_stack(state).v - RED_ZONE_BYTES - size) & -UINT64_C(16)};
}

void thread_set_call_result(pid_t thread, long result);

// For the next three, `state` shows the thread leaving a system call.

// Makes it call `call` when it goes on.
bool thread_repeat_call(pid_t thread, const struct thread_state *state,
                        const struct system_call *call);
// Puts `state` back, but for the result.
void thread_end_call(pid_t thread, const struct thread_state *state, long result);
// Puts `state` back with RESTART_UNLESS_HANDLED, so that the kernel restarts the call. Where the
// kernel allows, a later stop in the restarted call shows `mark`. The mark ends with the call, and
// neither the program nor its seccomp filters see it. False, with nothing changed, if the kernel
// acts on that result only at the edge of a call, and the thread is at another kind of stop.
bool thread_restart_call(pid_t thread, const struct thread_state *state, uint32_t mark);
bool thread_marks_calls(void);

// At the entry to a repeated call: undoes the kernel's having made it restart_syscall.
void thread_insist_on_call(pid_t thread, long number);

// ---- In the sandbox: a model of the thread's CPU. At most one in a process.

struct cpu;

// Takes over the signals that a faulting instruction raises. NULL with errno set on failure.
struct cpu *cpu_create(struct memory *memory);
// Between windows: does now what would otherwise lengthen the next stop. False if the caches are
// too full for another window.
bool cpu_prepare(struct cpu *cpu);
// Drops all translated code. Must go with memory_forget(), which reuses the names of code pages.
void cpu_forget(struct cpu *cpu);

// False if the thread is in a mode that we do not model. No floating-point code may run between
// this and cpu_unload(), as the thread's floating-point modes are then the process's own.
bool cpu_load(struct cpu *cpu, const struct thread_state *state, uint32_t cpu_number);
void cpu_unload(void);
// Runs on, storing taken branches. After a run that reached `limits.depth`, the CPU stands at the
// target of the last branch, and can run again. Leaves in `limits->effort` what it used.
enum window_end cpu_run(struct cpu *cpu, struct window_limits *limits,
                        struct taken_branch *branches, uint32_t *count);
// Updates the general registers in `state`.
void cpu_save(const struct cpu *cpu, struct thread_state *state);
// All registers that hold data.
void cpu_read_registers(const struct cpu *cpu, uint64_t words[REGISTER_WORDS]);
