// The rest of a transfer through one descriptor. It knows when the thread's own call would have
// given up.
#pragma once

#include "collector/lookahead/mending/descriptor.h"
#include "collector/lookahead/mending/rerun.h"

struct stream {
    const struct stopped_call *stopped;
    struct descriptor *file; // borrowed already, if it is a socket and can be
    bool sends;
    uint64_t deadline;
    uint64_t renewal; // how far progress puts the deadline off, or 0
    bool is_over;
    enum mending mending;
};

struct stream stream_begin(const struct stopped_call *stopped, struct descriptor *file, bool sends);
void stream_note_progress(struct stream *stream);
void stream_end(struct stream *stream, enum mending mending);
// Waits a little for poll `events` on our descriptor, or ends the stream on a timeout or a signal.
void stream_wait(struct stream *stream, short events);
// Waits until a borrowed stream socket has bytes, as a rerun that finds none would take any error
// that is meant for the program's next call. False if the stream ends first.
bool stream_await_bytes(struct stream *stream);
// Reruns `again`, for which `full` is the result that leaves nothing undone. Returns its result,
// or 0 with the stream over. Must be followed by stream_conclude().
uint64_t stream_rerun(struct stream *stream, struct system_call *again, uint64_t full);
// As rerun_conclude(), where `again` is the call that stream_rerun() was given.
void stream_conclude(struct stream *stream, const struct system_call *again, uint64_t result);
