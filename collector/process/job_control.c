#include "collector/process/job_control.h"

#include "base/memory.h"

#include <signal.h>
#include <unistd.h>

static const int job_signals[] = {SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};

bool job_control_includes(int signal)
{
    for (size_t i = 0; i < COUNT_OF(job_signals); i++) {
        if (job_signals[i] == signal)
            return true;
    }
    return false;
}

// A signal to the group reaches the monitor before us. The sender holds the kernel's task list lock
// until all members have it, so a setpgid that changes nothing waits for the delivery to finish.
static sigset_t pending_or_under_way(void)
{
    pid_t group = getpgrp();
    if (group) // 0 if the leader is outside our namespace, and setpgid would start a new group
        setpgid(0, group);
    sigset_t pending;
    sigpending(&pending);
    return pending;
}

bool job_control_overtaken(int signal)
{
    sigset_t pending = pending_or_under_way();
    for (size_t i = 0; i < COUNT_OF(job_signals); i++) {
        int later = job_signals[i];
        if (sigismember(&pending, later) &&
            (later == signal || later == SIGCONT || signal == SIGCONT))
            return true;
    }
    return false;
}

void job_control_reconcile(const struct group_monitor *monitor)
{
    for (size_t i = 0; i < COUNT_OF(job_signals); i++) {
        sigset_t pending = pending_or_under_way();
        if (!sigismember(&pending, job_signals[i]))
            group_monitor_got(monitor, job_signals[i]);
    }
}
