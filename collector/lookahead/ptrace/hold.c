#include "collector/lookahead/ptrace/hold.h"

#include "base/clock.h"
#include "collector/lookahead/ptrace/alarm.h"
#include "collector/process/suspension.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    SPIN_NS = 300 * 1000, // a thread on a CPU stops well within this
    CHECK_NS = 5 * 1000 * 1000,
    NAP_NS = 200 * 1000,
    GRACE_NS = 2000 * 1000 * 1000,
    CALL_EDGE_STATUS = SIGTRAP | 0x80,
};

static void classify(struct hold *hold, const siginfo_t *info)
{
    int event = info->si_status >> 8, signal = info->si_status & 0xff;
    if (info->si_code != CLD_TRAPPED)
        hold->state = HOLD_LOST;
    else if (event)
        hold->state = signal == SIGTRAP ? HOLD_STOPPED : HOLD_GROUP_STOP;
    else
        hold->state = signal == CALL_EDGE_STATUS ? HOLD_CALL_EDGE : HOLD_SIGNALLED;
    hold->signal = hold->state == HOLD_SIGNALLED ? signal : 0;
    hold->stopped_at = monotonic_ns();
    hold->stops++;
}

uint64_t hold_deadline(const struct hold *hold)
{
    if (!hold->limit_ns)
        return UINT64_MAX;
    return hold->stopped_at + (hold->limit_ns > hold->held_ns ? hold->limit_ns - hold->held_ns : 0);
}

bool hold_has_time(const struct hold *hold, uint64_t needed_ns)
{
    return hold->state != HOLD_FREE && hold->state != HOLD_RUNNING && hold->state != HOLD_LOST &&
           monotonic_ns() + needed_ns < hold_deadline(hold);
}

bool hold_must_hurry(const struct hold *hold)
{
    return (hold->cancelled && *hold->cancelled) || suspension_is_wanted();
}

bool hold_is_overdue(struct hold *hold)
{
    if (!hold->cancelled || !*hold->cancelled)
        return false;
    uint64_t now = monotonic_ns();
    hold->cancelled_at = hold->cancelled_at ?: now;
    return now - hold->cancelled_at > GRACE_NS;
}

// True once the thread no longer runs.
static bool has_stopped(struct hold *hold, bool waits)
{
    siginfo_t info = {0};
    int flags = WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD | (waits ? 0 : WNOHANG);
    if (waitid(P_PID, (id_t)hold->task.thread, &info, flags) < 0 && errno != EINTR)
        hold->state = HOLD_LOST;
    else if (info.si_pid)
        classify(hold, &info);
    return hold->state != HOLD_RUNNING;
}

// A wait never returns for a leader that exits before its other threads, or for a thread that
// execs, so we look for those now and then.
static void sleep_until_stop(struct hold *hold, uint64_t deadline)
{
    uint64_t left = deadline - monotonic_ns();
    AUTO(alarm_end) struct alarm alarm = alarm_begin(left < CHECK_NS ? left + 1 : CHECK_NS);
    while (!has_stopped(hold, alarm.is_set)) {
        struct task_status status;
        if (!task_read_status(hold->task, &status) || task_has_ended(&status)) {
            hold->state = HOLD_LOST;
            return;
        }
        bool gives_up = deadline == UINT64_MAX
                            ? hold_is_overdue(hold)
                            : monotonic_ns() >= deadline || hold_must_hurry(hold);
        if (gives_up)
            return;
        if (!alarm.is_set)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

// With a deadline of UINT64_MAX, it waits until the hold is overdue.
static bool await_stop(struct hold *hold, uint64_t deadline)
{
    uint64_t spin_until = monotonic_ns() + (hold->may_spin ? SPIN_NS : 0);
    while (hold->state == HOLD_RUNNING && !has_stopped(hold, false)) {
        uint64_t now = monotonic_ns();
        if (now >= deadline)
            break;
        if (now >= spin_until) {
            sleep_until_stop(hold, deadline);
            break;
        }
        sched_yield();
    }
    return hold->state != HOLD_RUNNING;
}

bool hold_await(struct hold *hold, uint64_t patience_ns)
{
    return await_stop(hold, monotonic_ns() + patience_ns);
}

int hold_seize(struct hold *hold, struct task_id task, const atomic_bool *cancelled)
{
    *hold = (struct hold){task, cancelled, .state = HOLD_FREE};
    suspension_defer();
    if (ptrace(PTRACE_SEIZE, task.thread, 0, PTRACE_O_TRACESYSGOOD) < 0) {
        int code = errno;
        suspension_permit();
        return code;
    }
    hold->state = HOLD_RUNNING;
    return 0;
}

void hold_interrupt(struct hold *hold)
{
    ptrace(PTRACE_INTERRUPT, hold->task.thread, 0, 0);
    if (!await_stop(hold, UINT64_MAX))
        hold->state = HOLD_LOST;
}

int hold_begin(struct hold *hold, struct task_id task, const atomic_bool *cancelled)
{
    int code = hold_seize(hold, task, cancelled);
    if (!code)
        hold_interrupt(hold);
    return code;
}

// The time is read first, as the thread may take our CPU when it wakes.
static bool leave_stop(struct hold *hold, enum __ptrace_request request)
{
    if (hold->state == HOLD_LOST || hold->state == HOLD_RUNNING)
        return false;
    hold->held_ns += monotonic_ns() - hold->stopped_at;
    return ptrace(request, hold->task.thread, 0, hold->signal) == 0;
}

void hold_resume(struct hold *hold, bool stops_at_calls)
{
    bool resumed = leave_stop(hold, stops_at_calls ? PTRACE_SYSCALL : PTRACE_CONT);
    hold->state = resumed ? HOLD_RUNNING : HOLD_LOST;
}

void hold_stop_again(struct hold *hold)
{
    ptrace(PTRACE_INTERRUPT, hold->task.thread, 0, 0);
    hold_resume(hold, false);
    if (!await_stop(hold, UINT64_MAX))
        hold->state = HOLD_LOST;
}

bool hold_end(struct hold *hold)
{
    if (hold->state == HOLD_FREE)
        return true;
    bool released = leave_stop(hold, PTRACE_DETACH);
    hold->state = HOLD_FREE;
    if (released)
        suspension_permit();
    else
        suspension_permit_once_gone();
    return released;
}
