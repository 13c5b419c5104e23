#include "collector/lookahead/arch/arch.h"
#include "collector/lookahead/arch/regsets.h"

#include <cpuid.h>
#include <elf.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SYSCALL_INSTRUCTION = 0x050f,
    SYSCALL_LENGTH = 2,
    MARK_SHIFT = 32,
    NOTE_SHADOW_STACK = 0x204, // NT_X86_SHSTK
    CPUID_7_SHADOW_STACK = 1 << 7,
};

static bool cpu_has_shadow_stacks;

// Once, since cpuid is slow in a virtual machine.
__attribute__((constructor)) static void detect_shadow_stacks(void)
{
    unsigned eax, ebx, ecx, edx;
    cpu_has_shadow_stacks =
        __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & CPUID_7_SHADOW_STACK);
}

bool thread_state_read_general(struct thread_state *state, pid_t thread)
{
    struct user_regs_struct *r = &state->general;
    if (ptrace(PTRACE_GETREGS, thread, 0, r) < 0)
        return false;
    // Once the kernel has set up a restart, rax is the call's number, and must not pass for a
    // result.
    if ((r->rax == r->orig_rax || r->rax == SYS_restart_syscall) &&
        (uint16_t)ptrace(PTRACE_PEEKTEXT, thread, r->rip, 0) == SYSCALL_INSTRUCTION)
        r->orig_rax = UINT64_MAX;
    return true;
}

bool thread_state_read_extended(struct thread_state *state, pid_t thread)
{
    state->rseq_area = regsets_rseq_area(thread);
    uint64_t pointer;
    state->has_shadow_stack =
        cpu_has_shadow_stacks && regsets_read(thread, NOTE_SHADOW_STACK, &pointer, sizeof pointer);
    return regsets_read(thread, NT_X86_XSTATE, state->xsave, sizeof state->xsave) ||
           regsets_read(thread, NT_PRFPREG, state->xsave, sizeof(struct user_fpregs_struct));
}

bool thread_state_complete(struct thread_state *state, const struct thread_state *foreseen)
{
    (void)state, (void)foreseen;
    return true;
}

bool thread_state_system_call(const struct thread_state *state, struct system_call *call)
{
    const struct user_regs_struct *r = &state->general;
    *call = (struct system_call){.number = (int32_t)r->orig_rax,
                                 .arguments = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
                                 .result = (long)r->rax,
                                 .mark = (uint32_t)(r->orig_rax >> MARK_SHIFT)};
    return call->number >= 0;
}

bool thread_state_call_is_native(const struct thread_state *state)
{
    // Only the syscall instruction leaves its return address in rcx.
    return state->general.rcx == state->general.rip;
}

void thread_set_call_result(pid_t thread, long result)
{
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, regs.rax), result);
}

bool thread_repeat_call(pid_t thread, const struct thread_state *state,
                        const struct system_call *call)
{
    struct user_regs_struct r = state->general;
    unsigned long long *const slots[] = {&r.rdi, &r.rsi, &r.rdx, &r.r10, &r.r8, &r.r9};
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++)
        *slots[i] = call->arguments[i];
    r.rax = (uint64_t)call->number;
    r.rip -= SYSCALL_LENGTH;
    return ptrace(PTRACE_SETREGS, thread, 0, &r) == 0;
}

void thread_end_call(pid_t thread, const struct thread_state *state, long result)
{
    struct user_regs_struct r = state->general;
    r.rax = (uint64_t)result;
    ptrace(PTRACE_SETREGS, thread, 0, &r);
}

static bool kernel_ignores_marks;

// Since Linux 5.14 only the lower half of rax is the call's number. A restart keeps both halves.
static void try_a_marked_call(void)
{
    kernel_ignores_marks = syscall(SYS_getpid | 1L << MARK_SHIFT) == getpid();
}

bool thread_marks_calls(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, try_a_marked_call);
    return kernel_ignores_marks;
}

bool thread_restart_call(pid_t thread, const struct thread_state *state, uint32_t mark)
{
    struct user_regs_struct r = state->general;
    r.rax = (uint64_t)RESTART_UNLESS_HANDLED;
    if (thread_marks_calls())
        r.orig_rax = (uint32_t)r.orig_rax | (uint64_t)mark << MARK_SHIFT;
    ptrace(PTRACE_SETREGS, thread, 0, &r);
    return true;
}

// The kernel decides on a restart only after the stop, and by then the result has been replaced.
void thread_insist_on_call(pid_t thread, long number)
{
    (void)thread, (void)number;
}
