// io_getevents and io_uring_enter that returned with fewer completions than they wait for.
#pragma once

#include "collector/lookahead/mending/rerun.h"

// MENDING_NEEDLESS for any other call. The result must not be negative.
enum mending completions_await(const struct stopped_call *stopped);
