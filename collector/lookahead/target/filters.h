// Reads a thread's seccomp filters, to tell whether they let it go on with an interrupted sleep.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// The kernel shows filters only to an administrator who is under none.
bool filters_are_readable(void);
// For a thread that we hold stopped. False if its `count` filters cannot be read.
bool filters_allow_restart(pid_t thread, long count);
