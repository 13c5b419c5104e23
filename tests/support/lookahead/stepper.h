// Single-steps a traced x86-64 thread: the CPU's own account of which branches are taken.
#pragma once

#include "aggregator/event.h"

// The thread must be in a ptrace stop. False once it has exited or got a signal.
bool stepper_next_branch(pid_t thread, struct branch *branch);
