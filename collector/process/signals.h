// Our own signals, when there is no program to pass them on to.
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct signal_requests {
    bool end, snapshot;
};

// Blocks the signals that we handle, and gives a signalfd for them. Call before starting any
// thread.
MUST_USE struct error *signals_open(int *fd);
// Never waits, though Ctrl-Z stops us here, at a moment when we hold no thread of the target.
struct signal_requests signals_attend(int fd);

// Lets a blocked signal take its default effect on us.
void signals_suffer(int signal);
// The same for a stop signal, unless a SIGCONT is pending, which stopping would wipe out: then it
// does nothing and returns false. SIGCONT must be blocked.
bool signals_stop(int signal);
