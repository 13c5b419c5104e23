// A small process that sits in our process group, to answer two things that we cannot find out
// ourselves: whether a signal went to the whole group, so that the program has it already; and,
// while we are stopped, whether the program has been continued without us.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; // 0 if there is none
    int socket;
};

// Call with signals blocked. The witness ends when we do, however that happens.
MUST_USE struct error *witness_start(struct witness *witness, pid_t program);
void witness_stop(struct witness *witness);

// Whether it too got `signal` since it was last asked.
bool witness_got(const struct witness *witness, int signal);
// Until the next question, it sends us SIGCONT whenever the program is not stopped.
void witness_watch(const struct witness *witness);
