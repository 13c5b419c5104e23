// Puts a worker and its sandbox ahead of all ordinary threads while they hold one. Otherwise any
// task that wakes on their CPU can make the stop last for its whole time slice. It takes
// CAP_SYS_NICE or an RLIMIT_RTPRIO of 2, and does nothing without.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// The worker comes first, so that it can keep a deadline whatever the sandbox is doing. False if
// nothing has changed.
bool priority_raise(pid_t sandbox);
void priority_restore(pid_t sandbox);
