#include "collector/lookahead/target/mending/rerun.h"

#include "base/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    SPIN_NS = 100 * 1000,
    LONGEST_NAP_NS = 1000 * 1000,
    STOPPING_NS = 2000 * 1000 * 1000, // for an interrupted thread to stop, once we are overdue
    // A file system or a filter can fail a call with EINTR for ever.
    UNEXPLAINED_LIMIT = 16,
};

// True once the thread has stopped or is lost.
static bool look_for_stop(struct hold *hold)
{
    siginfo_t info = {0};
    hold->state = HOLD_LOST;
    if (waitid(P_PID, (id_t)hold->task.thread, &info,
               WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) < 0)
        return true;
    if (!info.si_pid || info.si_code != CLD_TRAPPED)
        return info.si_pid;
    int signal = info.si_status & 0xff;
    if (info.si_status >> 8)
        hold->state = signal == SIGTRAP ? HOLD_STOPPED : HOLD_GROUP_STOP;
    else
        hold->state = signal == (SIGTRAP | 0x80) ? HOLD_CALL_EDGE : HOLD_SIGNALLED;
    hold->signal = hold->state == HOLD_SIGNALLED ? signal : 0;
    return true;
}

static void nap(uint64_t waited, uint64_t at_most)
{
    uint64_t length = waited / 16 < LONGEST_NAP_NS ? waited / 16 : LONGEST_NAP_NS;
    nanosleep(&(struct timespec){.tv_nsec = (long)(length < at_most ? length : at_most)}, NULL);
}

// Runs the thread to its next stop, dropping the signal in hand. It is interrupted at `deadline`,
// or when the hold is overdue.
static void run_to_stop(struct hold *hold, uint64_t deadline)
{
    pid_t thread = hold->task.thread;
    uint64_t since = monotonic_ns(), overdue_at = 0;
    bool interrupted = since >= deadline;
    if (interrupted)
        ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    hold->state = HOLD_LOST;
    hold->signal = 0;
    if (ptrace(PTRACE_SYSCALL, thread, 0, 0) < 0)
        return;
    while (!look_for_stop(hold)) {
        uint64_t now = monotonic_ns();
        overdue_at = overdue_at ?: hold_is_overdue(hold) ? now : 0;
        if (!interrupted && (now >= deadline || overdue_at)) {
            interrupted = true;
            since = now;
            ptrace(PTRACE_INTERRUPT, thread, 0, 0);
        }
        if (now - since < SPIN_NS) {
            sched_yield();
            continue;
        }
        // No wait reports a leader that has exited before its other threads.
        struct task_status status;
        if (!task_read_status(hold->task, &status) || task_has_ended(&status) ||
            (overdue_at && now - overdue_at > STOPPING_NS))
            return;
        nap(now - since, interrupted ? LONGEST_NAP_NS : deadline - now);
    }
}

static bool can_go_on(const struct hold *hold)
{
    struct task_signals signals;
    if (hold->state != HOLD_SIGNALLED)
        return hold->state == HOLD_STOPPED || hold->state == HOLD_CALL_EDGE;
    return !hold->signal ||
           (task_read_signals(hold->task, &signals) && signals.ignored & signal_bit(hold->signal));
}

// Counts in `stops` those that came on the way into the call.
static enum rerun_end make_call(const struct stopped_call *stopped, struct system_call *again,
                                uint64_t deadline, unsigned *stops)
{
    struct hold *hold = stopped->hold;
    if (!can_go_on(hold) || !thread_repeat_call(hold->task.thread, stopped->state, again))
        return RERUN_SIGNALLED;
    for (run_to_stop(hold, NO_DEADLINE); hold->state != HOLD_CALL_EDGE; ++*stops) {
        if (!can_go_on(hold))
            return RERUN_SIGNALLED;
        if (hold_is_overdue(hold))
            return RERUN_OVERDUE;
        run_to_stop(hold, NO_DEADLINE);
    }
    run_to_stop(hold, deadline);
    struct thread_state state;
    struct system_call made;
    if (hold->state != HOLD_CALL_EDGE || !thread_state_read_general(&state, hold->task.thread))
        return hold_is_overdue(hold) ? RERUN_OVERDUE : RERUN_SIGNALLED;
    thread_state_system_call(&state, &made);
    again->result = made.result;
    if (made.result != -EINTR && system_call_is_over(&made))
        return RERUN_RETURNED;
    if (monotonic_ns() >= deadline)
        return task_has_signal(hold->task, 0) ? RERUN_SIGNALLED : RERUN_EXPIRED;
    return hold_is_overdue(hold) ? RERUN_OVERDUE : RERUN_INTERRUPTED;
}

enum rerun_end rerun_once(const struct stopped_call *stopped, struct system_call *again,
                          uint64_t deadline)
{
    return make_call(stopped, again, deadline, &(unsigned){0});
}

enum rerun_end rerun(const struct stopped_call *stopped, struct system_call *again,
                     uint64_t deadline)
{
    for (unsigned unexplained = 0; unexplained < UNEXPLAINED_LIMIT;) {
        unsigned stops = 0;
        enum rerun_end end = make_call(stopped, again, deadline, &stops);
        if (end != RERUN_INTERRUPTED)
            return end;
        unexplained = stops ? 0 : unexplained + 1;
    }
    return RERUN_SIGNALLED;
}

void rerun_conclude(const struct stopped_call *stopped, long result)
{
    thread_end_call(stopped->hold->task.thread, stopped->state, result);
}

void rerun_drop_signal(const struct stopped_call *stopped, int signal)
{
    struct hold *hold = stopped->hold;
    struct task_signals signals;
    // While the signal is pending, the thread stops again before it reaches the program.
    while (can_go_on(hold) && task_read_signals(hold->task, &signals) &&
           signals.own & signal_bit(signal)) {
        run_to_stop(hold, NO_DEADLINE);
        if (hold->signal == signal)
            hold->signal = 0;
    }
}

bool has_queued_signal(const struct hold *hold)
{
    siginfo_t info;
    struct __ptrace_peeksiginfo_args own = {.nr = 1},
                                     shared = {.flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 1};
    return ptrace(PTRACE_PEEKSIGINFO, hold->task.thread, &shared, &info) != 0 ||
           ptrace(PTRACE_PEEKSIGINFO, hold->task.thread, &own, &info) != 0;
}

bool may_be_disturbed(const struct stopped_call *stopped)
{
    return stopped->hold->state != HOLD_CALL_EDGE || has_queued_signal(stopped->hold);
}
