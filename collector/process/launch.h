// Runs the user's program so that it cannot tell that it is wrapped: it inherits our descriptors,
// signal state and process group, gets each signal once, and its stops and its end become ours.
#pragma once

#include "collector/process/group_monitor.h"

// As env(1) uses them.
enum {
    EXIT_OUR_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct launch {
    const char *program;
    pid_t pid; // 0 before the fork, and once it has been reaped
    int gate;  // to the child until it execs
    int signals;
    struct group_monitor monitor;
    bool released;
    bool snapshot_asked_for; // by SIGUSR1 to us alone, the one signal that is not passed on
    int status;              // as from waitpid(), once it has ended
};

// Call first thing: fills closed standard descriptors, so that nothing we open takes their place.
// The program still finds them closed.
void launch_reserve_standard_descriptors(void);

// Forks the child, which waits before its exec. Blocks our signals for good, and lets go of the
// descriptors that we inherited, except stderr. Call before starting any thread.
MUST_USE struct error *launch_prepare(struct launch *launch, char *const *command);

// Lets the child exec. The code of the error is ENOENT if there is no such program.
MUST_USE struct error *launch_release(struct launch *launch);

// Deals with what made `signals` readable; never waits, though it stops us while the program is
// stopped. Returns whether the program has ended.
bool launch_attend(struct launch *launch);

// Ends the child if it was never released. Also safe on a zeroed launch.
void launch_deinit(struct launch *launch);

// Ends this process the way that `status` says the program ended.
_Noreturn void launch_exit_like(int status);
