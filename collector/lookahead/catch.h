// Stops a thread in user mode, at a moment that is uniform in its CPU time.
//
// A moment that falls in the kernel gives no stop and is not retried: a retry would credit the
// kernel's time to the code around the system calls.
#pragma once

#include "collector/lookahead/capture.h"
#include "collector/lookahead/target/signals.h"
#include "collector/lookahead/target/user_timer.h"

struct catch_plan {
    bool may_spin;     // see struct hold
    signal_set unused; // as seen a while ago; empty if no timer is to be used
    struct task_times times;
    pid_t sandbox;      // whose priority is raised with ours
    bool is_vulnerable; // see parent.h
    const atomic_bool *cancelled;
};

// Unless it gives a reason to skip, the thread is stopped, and `state` has its general registers.
// `hold` must be free. The caller must end it in either case, and put our affinity back. It
// must also close `timer`, which is spent; that takes too long to be done within the stop.
enum skip catch_thread(struct capture *capture, const struct catch_plan *plan, struct hold *hold,
                       struct user_timer *timer, struct thread_state *state);
