#include "collector/lookahead/ptrace/priority.h"

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SHORTEST_SLICE_NS = 100 * 1000,
    SANDBOX_PRIORITY = 1, // the lowest for real time
    WORKER_PRIORITY = 2,
};

static _Thread_local pid_t raised_sandbox;

// The kernel's struct sched_attr, whose header cannot be included beside the C library's.
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline, period;
};

void priority_prepare(void)
{
    // Slack would let our wake-up fall together with the thread's own timers.
    prctl(PR_SET_TIMERSLACK, 1);
    struct scheduling ours = {0};
    if (syscall(SYS_sched_getattr, 0, &ours, sizeof ours, 0) < 0 || ours.policy != SCHED_OTHER)
        return;
    // A shorter slice gives no larger share of the CPU, only an earlier turn.
    ours.slice_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &ours, 0);
}

static bool set_policy(pid_t thread, int policy, int priority)
{
    return sched_setscheduler(thread, policy, &(struct sched_param){priority}) == 0;
}

void priority_raise(pid_t sandbox)
{
    // The kernel kills a real-time thread that passes this limit.
    struct rlimit limit;
    if (getrlimit(RLIMIT_RTTIME, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY)
        return;
    // Whoever started us under another policy has chosen it.
    if (sched_getscheduler(0) != SCHED_OTHER || !set_policy(0, SCHED_FIFO, WORKER_PRIORITY))
        return;
    set_policy(sandbox, SCHED_FIFO, SANDBOX_PRIORITY);
    raised_sandbox = sandbox;
}

void priority_restore(void)
{
    if (!raised_sandbox)
        return;
    set_policy(raised_sandbox, SCHED_OTHER, 0);
    set_policy(0, SCHED_OTHER, 0);
    priority_prepare();
    raised_sandbox = 0;
}
