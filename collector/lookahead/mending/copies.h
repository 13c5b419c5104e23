// Copies within the kernel that ended early: sendfile, splice and copy_file_range, to a file or a
// blocking stream socket. To a pipe, they return short by themselves.
#pragma once

#include "collector/lookahead/mending/rerun.h"

// MENDING_NEEDLESS for any other call. The result must not be negative.
enum mending copy_finish(const struct stopped_call *stopped);
