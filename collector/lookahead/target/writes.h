// A blocking write to a pipe, socket or terminal returns early when its thread is stopped. We write
// the rest in its place while it stays held, and raise its result as we go. If we die meanwhile,
// the program sees a short write and no more.
#pragma once

#include "collector/lookahead/target/calls.h"

// MENDING_NEEDLESS unless `call` is such a write; MENDING_FAILED, with nothing done, if we cannot
// reach its file. Gives up where the thread's own write would: on an error, a timeout or a signal.
enum mending write_finish(struct hold *hold, const struct system_call *call);
