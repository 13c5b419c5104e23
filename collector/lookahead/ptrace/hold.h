// Holds one thread with ptrace. It is traced only for the hold, so forks, execs and job control
// need no tracking. If we die, the kernel lets it go.
//
// Stops and exits are waited for with WNOWAIT, and never reaped. A signal that the thread was about
// to take thus survives our death, and an exit is left for the thread's parent.
#pragma once

#include "base/task.h"

#include <stdatomic.h>

enum hold_state {
    HOLD_FREE,       // not traced
    HOLD_RUNNING,    // traced, and running or asleep
    HOLD_STOPPED,    // by PTRACE_INTERRUPT
    HOLD_SIGNALLED,  // on its way to take `signal`
    HOLD_GROUP_STOP, // for job control
    HOLD_CALL_EDGE,  // entering or leaving a system call
    // It has exited, changed its id by an exec, or not stopped before the hold was overdue. It may
    // still be traced, and only the end of the calling thread is sure to undo that.
    HOLD_LOST,
};

struct hold {
    struct task_id task;
    const atomic_bool *cancelled;
    enum hold_state state;
    int signal;
    bool may_spin;             // busy-wait for stops, as our spare CPU is slow to wake from idle
    uint32_t stops;            // so far
    uint64_t held_ns;          // in the stops that are over
    uint64_t limit_ns;         // for `held_ns`, which callers keep to; 0 for none
    uint64_t call_patience_ns; // for each call that it blocks in
    uint64_t stopped_at;       // CLOCK_MONOTONIC, when we saw the last stop
    uint64_t waiting_before;   // its time on run queues at some moment before the hold, or 0
    uint64_t cancelled_at;     // when we first saw `cancelled` set
};

// Starts to trace the thread, which does not disturb it. Returns 0, or why it cannot be traced as
// an errno value. All further calls must come from the same thread.
int hold_seize(struct hold *hold, struct task_id task, const atomic_bool *cancelled);
// Stops a running thread wherever it is, which disturbs a system call as a signal would.
void hold_interrupt(struct hold *hold);
// Takes a stopped thread to an interrupt's stop, or a signal's, before it runs any more code.
void hold_stop_again(struct hold *hold);
// hold_seize(), then hold_interrupt().
int hold_begin(struct hold *hold, struct task_id task, const atomic_bool *cancelled);

// Lets a stopped thread go on, with its signal. With `stops_at_calls`, it next stops at the edge of
// a system call.
void hold_resume(struct hold *hold, bool stops_at_calls);
// Waits for a running thread to stop. False if it still runs after `patience_ns`, or when
// the hold must hurry.
bool hold_await(struct hold *hold, uint64_t patience_ns);
// True once `cancelled` is set, and while we are about to be suspended.
bool hold_must_hurry(const struct hold *hold);

// When a stopped thread must be let go, on CLOCK_MONOTONIC.
uint64_t hold_deadline(const struct hold *hold);
// Whether it is stopped, and may stay so for this long.
bool hold_has_time(const struct hold *hold, uint64_t needed_ns);

// True from two seconds after `cancelled` was set. Until then a call may still be mended.
bool hold_is_overdue(struct hold *hold);

// Lets it go. False if the hold is lost or the thread is running; the calling thread must then end
// soon, which is the one way to let a thread go without stopping it first.
bool hold_end(struct hold *hold);
