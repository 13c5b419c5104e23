// Sending SIGCONT wipes out every pending stop signal, and the other way round. So for these
// signals, what the witness holds and what we have read can fall out of step.
#pragma once

#include "collector/launch/witness.h"

#include <stdbool.h>

// Whether `signal` is SIGCONT or a stop signal that can be blocked.
bool job_control_includes(int signal);
// Whether `signal`, just read, has been repeated or undone by one that is still pending. Passing
// it on would then undo the later one. Call after asking the witness.
bool job_control_overtaken(int signal);
// Takes from the witness the job-control signals that we have lost.
void job_control_reconcile(const struct witness *witness);
