// Holds one thread still with ptrace. No signal is sent, and the thread is traced only for the
// hold, so forks, execs and job control need no tracking. If we die, the kernel lets it go.
//
// A stop or an exit is only ever looked at, never collected. A signal that the thread was about to
// take thus survives our death, and an exit is left for the thread's parent.
#pragma once

#include "base/task.h"

#include <stdatomic.h>

enum hold_state {
    HOLD_FREE,       // not traced
    HOLD_STOPPED,    // for us alone
    HOLD_SIGNALLED,  // on its way to take `signal`
    HOLD_GROUP_STOP, // for job control
    HOLD_CALL_EDGE,  // entering or leaving a system call, after hold_run_to_call()
    // It has exited, changed its id by an exec, or not stopped before the hold was overdue. It may
    // still be traced, and only the end of the calling thread is sure to undo that.
    HOLD_LOST,
};

struct hold {
    struct task_id task;
    const atomic_bool *cancelled;
    enum hold_state state;
    int signal;
    uint64_t asked_at, stopped_at; // CLOCK_MONOTONIC
    uint64_t cancelled_at;         // when we first saw `cancelled` set
};

// Returns 0, or why the thread cannot be traced as an errno value. All further calls must come from
// the same thread.
int hold_begin(struct hold *hold, struct task_id task, const atomic_bool *cancelled);
// True from two seconds after `cancelled` was set. Until then a call may still be mended.
bool hold_is_overdue(struct hold *hold);
// Lets a stopped thread run to its next stop. False if it was overdue, and had to be interrupted.
bool hold_run_to_call(struct hold *hold);
// Lets it go. False if the hold is lost; the calling thread must then end soon.
bool hold_end(struct hold *hold);
