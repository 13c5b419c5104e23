// Reads and writes that moved fewer bytes than they promise: blocking writes, MSG_WAITALL,
// SO_RCVLOWAT, a terminal's VMIN, and zeros and random bytes.
#pragma once

#include "collector/lookahead/mending/rerun.h"

// MENDING_NEEDLESS for any other call. The result must not be negative.
enum mending transfer_finish(const struct stopped_call *stopped);
