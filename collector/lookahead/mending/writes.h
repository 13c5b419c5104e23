// Finishes a blocking write in the thread's place while it stays held, and raises its result as we
// go. If we die meanwhile, the program sees a short write and no more, which a rerun cannot offer.
#pragma once

#include "collector/lookahead/mending/buffers.h"
#include "collector/lookahead/mending/stream.h"

// Through our own descriptor for the stream's file. Gives up where the thread's own write would:
// on an error, a timeout or a signal.
void write_the_rest(struct stream *stream, const struct buffers *buffers, uint64_t done);
