// A ptrace stop disturbs a system call in progress as a signal would. Most calls restart by
// themselves; this mends those that fail with EINTR or return having done part of their work.
#pragma once

#include "collector/lookahead/arch.h"
#include "collector/lookahead/target/hold.h"

enum mending {
    MENDING_NEEDLESS,
    MENDING_DONE,
    // With these two, the program sees a short count that it otherwise would not.
    MENDING_FAILED,
    MENDING_ABANDONED, // the call was still blocked when the hold was overdue
};

// For a held thread whose `state` shows it leaving `call`. It may take as long as the call would
// have blocked.
enum mending call_mend(struct hold *hold, const struct thread_state *state,
                       const struct system_call *call);
