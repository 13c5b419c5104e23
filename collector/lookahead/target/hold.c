#include "collector/lookahead/target/hold.h"

#include "base/clock.h"
#include "collector/suspension.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    SPIN_NS = 300 * 1000, // a thread on a CPU stops well within this
    LONGEST_NAP_NS = 5 * 1000 * 1000,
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
}

bool hold_is_overdue(struct hold *hold)
{
    if (!hold->cancelled || !*hold->cancelled)
        return false;
    uint64_t now = monotonic_ns();
    hold->cancelled_at = hold->cancelled_at ?: now;
    return now - hold->cancelled_at > GRACE_NS;
}

// Polls, because a blocking wait never returns for a leader that exits before its other threads, or
// for a thread that execs. False if it is overdue.
static bool await_stop(struct hold *hold)
{
    hold->state = HOLD_LOST;
    for (uint64_t since = monotonic_ns();;) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)hold->task.thread, &info,
                   WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) < 0)
            return true;
        hold->stopped_at = monotonic_ns();
        if (info.si_pid) {
            classify(hold, &info);
            return true;
        }
        uint64_t waited = hold->stopped_at - since;
        if (waited < SPIN_NS) {
            sched_yield();
            continue;
        }
        struct task_status status;
        if (!task_read_status(hold->task, &status) || task_has_ended(&status))
            return true;
        if (hold_is_overdue(hold))
            return false;
        long nap = waited / 8 < LONGEST_NAP_NS ? (long)waited / 8 : LONGEST_NAP_NS;
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
    }
}

int hold_begin(struct hold *hold, struct task_id task, const atomic_bool *cancelled)
{
    *hold = (struct hold){task, cancelled, .state = HOLD_FREE};
    suspension_defer();
    if (ptrace(PTRACE_SEIZE, task.thread, 0, PTRACE_O_TRACESYSGOOD) < 0) {
        int code = errno;
        suspension_permit();
        return code;
    }
    hold->asked_at = hold->stopped_at = monotonic_ns();
    ptrace(PTRACE_INTERRUPT, task.thread, 0, 0);
    await_stop(hold);
    return 0;
}

bool hold_run_to_call(struct hold *hold)
{
    if (ptrace(PTRACE_SYSCALL, hold->task.thread, 0, hold->signal) < 0) {
        hold->state = HOLD_LOST;
        return true;
    }
    if (await_stop(hold))
        return true;
    // It must stop for its registers to be put back, and gets a new grace for that.
    hold->cancelled_at = 0;
    ptrace(PTRACE_INTERRUPT, hold->task.thread, 0, 0);
    await_stop(hold);
    return false;
}

bool hold_end(struct hold *hold)
{
    if (hold->state == HOLD_FREE)
        return true;
    bool released =
        hold->state != HOLD_LOST && ptrace(PTRACE_DETACH, hold->task.thread, 0, hold->signal) == 0;
    hold->state = HOLD_FREE;
    suspension_permit();
    return released;
}
