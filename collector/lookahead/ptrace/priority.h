// How the scheduler treats a worker. All of it applies to the calling thread.
#pragma once

#include <sys/types.h>

// Asks to be run as soon as it wakes, with no larger share of the CPU.
void priority_prepare(void);

// Puts it and its sandbox ahead of all ordinary threads, for the time that it holds one. Otherwise
// any task that wakes on their CPU can make the stop last for its whole time slice. The worker
// comes first, so that it can keep a deadline whatever the sandbox is doing. It takes CAP_SYS_NICE
// or an RLIMIT_RTPRIO of 2, and does nothing without.
void priority_raise(pid_t sandbox);
// Safe to repeat.
void priority_restore(void);
