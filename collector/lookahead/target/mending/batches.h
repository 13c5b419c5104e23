// Calls that wait for a number of messages or events, and returned with fewer: sendmmsg, recvmmsg,
// io_getevents and io_uring_enter.
#pragma once

#include "collector/lookahead/target/mending/rerun.h"

// MENDING_NEEDLESS for any other call. The result must not be negative.
enum mending batch_finish(const struct stopped_call *stopped);
