#include "collector/lookahead/mending/rerun.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

enum {
    PATIENCE_NS = 100 * 1000 * 1000, // between looks at whether the hold is overdue
    // hold_await() may overshoot by some milliseconds, so near a deadline we nap instead.
    MARGIN_NS = 10 * 1000 * 1000,
    NAP_NS = 100 * 1000,
    // A file system or a filter can fail a call with EINTR for ever.
    UNEXPLAINED_LIMIT = 16,
};

// Runs the thread to its next stop, dropping the signal in hand. It is interrupted at `deadline`,
// or when the hold is overdue.
static void run_to_stop(struct hold *hold, uint64_t deadline)
{
    hold->signal = 0;
    hold_resume(hold, true);
    for (uint64_t now; (now = monotonic_ns()) < deadline && !hold_is_overdue(hold);) {
        uint64_t left = deadline - now;
        bool is_near = left < 2 * (uint64_t)MARGIN_NS;
        if (is_near)
            nanosleep(&(struct timespec){.tv_nsec = left < NAP_NS ? (long)left : NAP_NS}, NULL);
        uint64_t patience = left > PATIENCE_NS ? PATIENCE_NS - MARGIN_NS : MARGIN_NS;
        if (hold_await(hold, is_near ? 0 : patience))
            return;
    }
    // The thread must stop for its registers to be restored, so it gets a new grace period.
    uint64_t cancelled_at = hold->cancelled_at;
    hold->cancelled_at = 0;
    hold_interrupt(hold);
    hold->cancelled_at = cancelled_at;
}

static bool can_go_on(const struct hold *hold)
{
    struct task_signals signals;
    if (hold->state != HOLD_SIGNALLED)
        return hold->state == HOLD_STOPPED || hold->state == HOLD_CALL_EDGE;
    return !hold->signal ||
           (task_read_signals(hold->task, &signals) && signals.ignored & signal_bit(hold->signal));
}

// Adds to `stops` the ptrace stops that came before the thread entered the call.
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
    if (stopped->call->result == RESTART_UNSEEN)
        thread_insist_on_call(hold->task.thread, again->number);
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

bool rerun_to_edge(const struct stopped_call *stopped)
{
    struct system_call again = *stopped->call;
    make_call(stopped, &again, 0, &(unsigned){0});
    return stopped->hold->state == HOLD_CALL_EDGE;
}

enum rerun_end rerun_sheltered(const struct stopped_call *stopped, struct system_call *again)
{
    struct hold *hold = stopped->hold;
    pid_t thread = hold->task.thread;
    enum rerun_end end = make_call(stopped, again, NO_DEADLINE, &(unsigned){0});
    if (end != RERUN_INTERRUPTED)
        return end;
    // If the main thread blocks a process-wide signal, the signal disturbs another thread instead.
    struct task_status status;
    struct task_signals signals;
    uint64_t mask;
    bool shelters = again->result == -EINTR && task_read_status(hold->task, &status) &&
                    (status.threads == 1 || thread != hold->task.process) &&
                    task_read_signals(hold->task, &signals) &&
                    ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask) == 0;
    if (shelters)
        ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &(uint64_t){mask | signals.ignored});
    end = rerun(stopped, again, NO_DEADLINE);
    if (shelters)
        ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask);
    return end;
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
