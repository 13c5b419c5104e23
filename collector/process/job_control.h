// Sending SIGCONT wipes out every pending stop signal, and the other way round. So for these
// signals, what the monitor holds and what we have read can fall out of step.
#pragma once

#include "collector/process/group_monitor.h"

// Whether `signal` is SIGCONT or a stop signal that can be blocked.
bool job_control_includes(int signal);
// Whether `signal`, just read, has been repeated or undone by one that is still pending. Passing
// it on would then undo the later one. Call after asking the monitor.
bool job_control_overtaken(int signal);
// Clears the monitor's pending job-control signals that are no longer pending for us.
void job_control_reconcile(const struct group_monitor *monitor);
