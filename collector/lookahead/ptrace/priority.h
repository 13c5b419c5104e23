// How the scheduler treats a worker. All of it applies to the calling thread.
#pragma once

#include <sys/types.h>

// Asks to be run as soon as it wakes, with no larger share of the CPU.
void priority_prepare(void);

// Gives the worker and its sandbox real-time priority while a thread is held. Otherwise any task
// that wakes on their CPU can lengthen the stop by a whole time slice. The worker ranks higher, so
// that it can keep a deadline whatever the sandbox does. Does nothing without CAP_SYS_NICE or an
// RLIMIT_RTPRIO of 2.
void priority_raise(pid_t sandbox);
// Safe to repeat.
void priority_restore(void);
