// sendmmsg and recvmmsg that returned with fewer messages than they wait for, or a part of one.
#pragma once

#include "collector/lookahead/mending/rerun.h"

// MENDING_NEEDLESS for any other call. The result must not be negative.
enum mending batch_finish(const struct stopped_call *stopped);
