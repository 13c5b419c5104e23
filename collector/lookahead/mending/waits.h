// Calls that were interrupted before they had done anything. The thread makes the same call again.
//
// That starts a relative timeout afresh, so the restarted call is marked with its deadline. If a
// later stop finds that another restart would be late, the thread stays held until the call
// returns or the deadline comes. Only time that it waited before we first saw the call is lost.
#pragma once

#include "collector/lookahead/mending/rerun.h"

// For a call with a negative result.
enum mending wait_resume(const struct stopped_call *stopped);
// When `timeout` nanoseconds from the start of the call are over, as far as we know that start.
uint64_t call_deadline(const struct system_call *call, uint64_t timeout);
// The relative timeout of an io_uring_enter, or UINT64_MAX.
uint64_t ring_timeout(const struct stopped_call *stopped);
// For a call with RESTART_UNSEEN: whether it may go on as restart_syscall under a seccomp filter.
bool wait_may_trip_filter(const struct stopped_call *stopped);
