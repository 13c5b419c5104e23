#include "collector/lookahead/target/passage.h"

#include "base/clock.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    // The way to the call takes microseconds, once the thread has a CPU.
    ARRIVAL_NS = 20 * 1000 * 1000,
    LONGEST_LAG_NS = 100 * 1000, // beyond this it was waiting for a CPU, or doing other work
    STOLEN_NS = 2 * 1000 * 1000, // by a hypervisor, which no clock of the thread shows
};

// After these the thread is gone, is another program, which might be setuid, or may be about to be
// traced by a helper of its own, as leak checkers and crash reporters do.
bool passage_is_safe(const struct system_call *call)
{
    switch (call->number) {
    case SYS_exit:
    case SYS_exit_group:
    case SYS_execve:
    case SYS_execveat:
    case SYS_ptrace:
        return false;
    case SYS_clone:
        return !(call->arguments[0] & CLONE_UNTRACED);
    case SYS_prctl:
        return call->arguments[0] != PR_SET_PTRACER;
    default:
        return true;
    }
}

bool passage_makes_child(const struct system_call *call)
{
    switch (call->number) {
#ifdef SYS_fork
    case SYS_fork:
    case SYS_vfork:
#endif
    case SYS_clone:
    case SYS_clone3:
        return true;
    default:
        return false;
    }
}

bool passage_exposes_parent(const struct system_call *call)
{
    return call->number == SYS_seccomp ||
           (call->number == SYS_prctl && call->arguments[0] == PR_SET_SECCOMP) ||
           (call->number == SYS_rt_sigaction && call->arguments[0] == SIGCHLD);
}

bool passage_may_unblock_signals(const struct system_call *call)
{
    switch (call->number) {
    case SYS_rt_sigprocmask:
    case SYS_rt_sigsuspend:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
        return true;
    default:
        return false;
    }
}

bool passage_maps_code(const struct system_call *call)
{
    return call->number == SYS_mmap && (call->arguments[2] & PROT_EXEC) &&
           !(call->arguments[3] & MAP_ANONYMOUS);
}

bool passage_changes_mappings(const struct system_call *call)
{
    switch (call->number) {
    case SYS_brk:
    case SYS_mmap:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_shmat:
    case SYS_shmdt:
        return true;
    default:
        return false;
    }
}

// A timeout must never end early, so this allows for all that may have kept the thread from a CPU.
static uint64_t latest_entry(const struct hold *hold, uint64_t resumed_at)
{
    uint64_t entry =
        resumed_at + STOLEN_NS + task_read_times(hold->task).waiting - hold->waiting_before;
    return entry < hold->stopped_at ? entry : hold->stopped_at;
}

// `resumed_at` is when we let it enter the call, or 0 if we did not see that.
static bool settle(struct hold *hold, struct thread_state *state, enum mending *mending,
                   uint64_t resumed_at)
{
    struct system_call call;
    if (hold->state == HOLD_LOST || !thread_state_read_general(state, hold->task.thread))
        return false;
    if (!thread_state_system_call(state, &call))
        return true;
    // Reading /proc is skipped for a call that returned at once, as most do.
    if (resumed_at && hold->stopped_at - resumed_at > STOLEN_NS)
        call.entered_at = latest_entry(hold, resumed_at);
    enum mending needed = call_mend(hold, state, &call);
    *mending = needed > *mending ? needed : *mending;
    // The thread would have been blocked during the mending anyway, so that time is not charged.
    if (needed == MENDING_DONE || needed == MENDING_ABANDONED)
        hold->stopped_at = monotonic_ns();
    return needed == MENDING_NEEDLESS && system_call_is_over(&call);
}

bool passage_settle(struct hold *hold, struct thread_state *state, enum mending *mending)
{
    return settle(hold, state, mending, 0);
}

static bool is_at_same_place(const struct thread_state *one, const struct thread_state *other)
{
    return thread_state_ip(one).v == thread_state_ip(other).v &&
           thread_state_stack(one).v == thread_state_stack(other).v;
}

// The call is over, so this stop disturbs nothing.
static bool stop_again(struct hold *hold, struct thread_state *state)
{
    hold_stop_again(hold);
    return hold->state == HOLD_STOPPED && thread_state_read_general(state, hold->task.thread);
}

enum passage passage_make(struct hold *hold, const struct thread_state *foreseen,
                          uint64_t patience_ns, struct thread_state *state, enum mending *mending)
{
    uint64_t resumed_at = monotonic_ns();
    hold_resume(hold, true);
    // A late thread is interrupted, as detaching just when it enters a call would disturb the call.
    bool interrupts = !hold_await(hold, ARRIVAL_NS);
    if (interrupts)
        hold_interrupt(hold);
    if (hold->state != HOLD_CALL_EDGE) {
        passage_settle(hold, state, mending);
        return PASSAGE_FAILED;
    }
    struct system_call call;
    if (!thread_state_read_general(state, hold->task.thread) ||
        (thread_state_system_call(state, &call) && !passage_is_safe(&call)))
        return PASSAGE_FAILED;
    bool as_foreseen = is_at_same_place(state, foreseen);
    // The time to reach the call is nearly all ptrace's lag, so it counts as held. The call itself
    // may take any time, of which the same lag is counted again.
    uint64_t lag = MIN(hold->stopped_at - resumed_at, LONGEST_LAG_NS);
    hold->held_ns += lag;
    resumed_at = monotonic_ns();
    hold_resume(hold, true);
    if (!hold_await(hold, patience_ns))
        return PASSAGE_FAILED;
    hold->held_ns += MIN(hold->stopped_at - resumed_at, lag);
    if (interrupts && hold->state == HOLD_CALL_EDGE)
        hold->state = HOLD_STOPPED; // see call_mend()
    if (!settle(hold, state, mending, resumed_at) || hold->state != HOLD_CALL_EDGE)
        return PASSAGE_FAILED;
    // The return from a signal handler goes on at another place.
    as_foreseen = as_foreseen && is_at_same_place(state, foreseen);
    if (!thread_state_complete(state, as_foreseen ? foreseen : NULL) && !stop_again(hold, state))
        return PASSAGE_FAILED;
    return as_foreseen ? PASSAGE_AS_FORESEEN : PASSAGE_ELSEWHERE;
}

void passage_let_go(struct hold *hold)
{
    struct thread_state state;
    enum mending mending = MENDING_NEEDLESS;
    if (hold->state == HOLD_RUNNING && hold_await(hold, 0))
        passage_settle(hold, &state, &mending);
    hold_end(hold);
}
