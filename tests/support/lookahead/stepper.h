// Single-steps a traced thread: the CPU's own account of which branches are taken.
#pragma once

#include "aggregator/model/event.h"
#include "base/clock.h"
#include "collector/lookahead/ptrace/hold.h"

// What the thread has executed besides branches.
struct stepper_tally {
    uint64_t calls;
    // Reads of the clock, and exclusive stores, which fail when stepped.
    uint64_t spoilt;
};

// Keeps us and our future children on one CPU, where steps are several times quicker.
void stepper_share_cpu(void);
// The thread must be in a ptrace stop. False once it has exited or got a signal.
bool stepper_next_branch(pid_t thread, struct branch *branch, struct stepper_tally *tally);

// Lets a held thread run to its next stop, which is at the latest the edge of a system call.
static inline void stepper_run_to_call(struct hold *hold)
{
    hold_resume(hold, true);
    hold_await(hold, 3600 * NS_PER_SECOND);
}
