// A small process that sits in our process group, to answer two things that we cannot find out
// ourselves: whether a signal went to the whole group, so that the program has it already; and,
// while we are stopped, whether the program has been continued without us.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct group_monitor {
    pid_t pid; // 0 if there is none
    int socket;
};

// Call with signals blocked. The monitor ends when we do, however that happens.
MUST_USE struct error *group_monitor_start(struct group_monitor *monitor, pid_t program);
void group_monitor_stop(struct group_monitor *monitor);

// Whether the monitor also got `signal` since it was last asked.
bool group_monitor_got(const struct group_monitor *monitor, int signal);
// Until group_monitor_got(), the monitor sends us SIGCONT whenever the program is not stopped.
void group_monitor_watch(const struct group_monitor *monitor);
