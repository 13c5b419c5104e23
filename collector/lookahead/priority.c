#include "collector/lookahead/priority.h"

#include "collector/lookahead/target/preemption.h"

#include <sched.h>

enum {
    SANDBOX_PRIORITY = 1, // the lowest for real time
    WORKER_PRIORITY = 2,
};

static bool set_policy(pid_t thread, int policy, int priority)
{
    return sched_setscheduler(thread, policy, &(struct sched_param){priority}) == 0;
}

bool priority_raise(pid_t sandbox)
{
    // Whoever started us under another policy has chosen it.
    if (sched_getscheduler(0) != SCHED_OTHER || !set_policy(0, SCHED_FIFO, WORKER_PRIORITY))
        return false;
    set_policy(sandbox, SCHED_FIFO, SANDBOX_PRIORITY);
    return true;
}

void priority_restore(pid_t sandbox)
{
    set_policy(sandbox, SCHED_OTHER, 0);
    set_policy(0, SCHED_OTHER, 0);
    preemption_prepare();
}
