// Has a held thread make its system call again, with arguments of our choice, and stop after it.
// Should we be killed meanwhile, it returns to the program with that second call's result.
#pragma once

#include "collector/lookahead/mending/mend.h"

// The arguments of call_mend().
struct stopped_call {
    struct hold *hold;
    const struct thread_state *state;
    const struct system_call *call;
};

#define NO_DEADLINE UINT64_MAX

enum rerun_end {
    RERUN_RETURNED,    // the only end that has a result
    RERUN_INTERRUPTED, // by nothing that the program would have noticed; never a final end
    RERUN_EXPIRED,     // it was still blocked at the deadline
    RERUN_SIGNALLED,   // a signal or job control ends it, as it would have without us
    RERUN_OVERDUE,
};

// These store the result in `again`, and must be followed by rerun_conclude(). A call is made even
// after `deadline`, on CLOCK_MONOTONIC, but then only takes what is ready.
enum rerun_end rerun(const struct stopped_call *stopped, struct system_call *again,
                     uint64_t deadline);
// For a call that may have a timeout that we cannot read. Each ignored signal would restart the
// timeout, so after the first, ignored signals are blocked until the call returns.
enum rerun_end rerun_sheltered(const struct stopped_call *stopped, struct system_call *again);
// For a call with RESTART_UNSEEN: has the thread enter it and leave it at once, where its result
// shows. False if a signal comes first. It needs no rerun_conclude().
bool rerun_to_edge(const struct stopped_call *stopped);
// Puts the thread's registers back, with `result` as that of its own call.
void rerun_conclude(const struct stopped_call *stopped, long result);

// For a transfer that has come to this end.
static inline enum mending mending_after(enum rerun_end end)
{
    return end == RERUN_OVERDUE ? MENDING_ABANDONED : MENDING_DONE;
}

// After rerun_conclude(): discards a signal that the rerun raised by failing.
void rerun_drop_signal(const struct stopped_call *stopped, int signal);
// Whether a signal is queued for the thread, ignored or not. Much cheaper than asking /proc.
bool has_queued_signal(const struct hold *hold);
// False if, by all signs, the call returned for reasons of its own.
bool may_be_disturbed(const struct stopped_call *stopped);

// Each of these finishes one family of calls that returned early with a result of 0 or more, and
// gives MENDING_NEEDLESS for any other call. Their files say which calls they take.
enum mending transfer_finish(const struct stopped_call *stopped);
enum mending copy_finish(const struct stopped_call *stopped);
enum mending batch_finish(const struct stopped_call *stopped);
enum mending completions_await(const struct stopped_call *stopped);
