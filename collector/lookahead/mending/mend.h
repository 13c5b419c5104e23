// A ptrace stop disturbs a system call in progress as a signal would, and so does a signal that the
// program ignores, while its thread is traced. Most calls restart by themselves. This mends those
// that fail with EINTR, go on as restart_syscall, or return having done part of their work.
//
// The thread only ever makes the call that it was in, with the same descriptors and flags, so that
// its seccomp filters see nothing new.
#pragma once

#include "collector/lookahead/arch/arch.h"
#include "collector/lookahead/ptrace/hold.h"

enum mending {
    MENDING_NEEDLESS,
    MENDING_DONE,
    // With these two, the program sees an early return that it otherwise would not.
    MENDING_FAILED,
    MENDING_ABANDONED, // the call was still blocked when the hold was overdue
};

// For a held thread whose `state` shows it leaving `call`, at any kind of stop. It may take as long
// as the call would have blocked. After MENDING_NEEDLESS nothing has changed; after anything else
// `state` is stale, and the hold may be at another stop, from which the thread can only go on.
//
// HOLD_CALL_EDGE is taken to mean that no PTRACE_INTERRUPT was sent during the call. If one was,
// set the hold's state to HOLD_STOPPED first.
enum mending call_mend(struct hold *hold, const struct thread_state *state,
                       const struct system_call *call);
