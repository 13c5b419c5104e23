#include "collector/lookahead/target/mending/stream.h"

#include "base/clock.h"
#include "collector/lookahead/target/mending/waits.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

enum {
    // For a timeout that we cannot read, and that ignored signals keep starting afresh.
    GUESSED_TIMEOUT_SECONDS = 2,
};

struct stream stream_begin(const struct stopped_call *stopped, struct descriptor *file, bool sends)
{
    struct stream stream = {stopped, file, .sends = sends};
    uint64_t timeout = socket_timeout(file, sends ? SO_SNDTIMEO : SO_RCVTIMEO);
    // A Unix socket gives each packet that it sends the whole timeout.
    if (sends && timeout != UINT64_MAX && socket_kind_of(file) == SOCKET_UNIX_STREAM)
        stream.renewal = timeout;
    stream.deadline = call_deadline(stopped->call, timeout);
    stream_note_progress(&stream);
    stream.is_over = socket_has_failed(file);
    return stream;
}

void stream_note_progress(struct stream *stream)
{
    if (stream->renewal)
        stream->deadline = monotonic_ns() + stream->renewal;
}

void stream_end(struct stream *stream, enum mending mending)
{
    stream->is_over = true;
    stream->mending = mending > stream->mending ? mending : stream->mending;
}

// After a rerun that moved less than it was asked to.
static bool was_its_own_end(const struct stream *stream)
{
    const struct descriptor *file = stream->file;
    if (file->kind != FILE_SOCKET)
        return false;
    if (file->ours < 0)
        return !has_queued_signal(stream->stopped->hold); // else it may have timed out
    return socket_has_failed(file) || (!stream->renewal && monotonic_ns() >= stream->deadline);
}

uint64_t stream_rerun(struct stream *stream, struct system_call *again, uint64_t full)
{
    again->result = 0;
    enum rerun_end end = rerun_once(stream->stopped, again, stream->deadline);
    if (end == RERUN_INTERRUPTED) {
        bool guesses = again->result == -EINTR && stream->deadline == NO_DEADLINE;
        uint64_t guess = monotonic_ns() + GUESSED_TIMEOUT_SECONDS * NS_PER_SECOND;
        end = rerun(stream->stopped, again, guesses ? guess : stream->deadline);
        if (guesses && end == RERUN_EXPIRED)
            stream_end(stream, MENDING_FAILED);
    }
    if (end != RERUN_RETURNED || again->result <= 0) {
        stream_end(stream, mending_after(end));
        return 0;
    }
    stream->mending = stream->mending ?: MENDING_DONE;
    stream_note_progress(stream);
    if ((uint64_t)again->result < full && hold_is_overdue(stream->stopped->hold))
        stream_end(stream, MENDING_ABANDONED);
    else if ((uint64_t)again->result < full && was_its_own_end(stream))
        stream_end(stream, MENDING_DONE);
    return (uint64_t)again->result;
}

void stream_conclude(struct stream *stream, const struct system_call *again, uint64_t result)
{
    rerun_conclude(stream->stopped, (long)result);
    // A call that has moved some bytes raises neither.
    if (again->result == -EPIPE && stream->file->kind == FILE_SOCKET)
        rerun_drop_signal(stream->stopped, SIGPIPE);
    else if (again->result == -EFBIG)
        rerun_drop_signal(stream->stopped, SIGXFSZ);
}
