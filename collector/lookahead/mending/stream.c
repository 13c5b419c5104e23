#include "collector/lookahead/mending/stream.h"

#include "base/clock.h"
#include "collector/lookahead/mending/waits.h"
#include "collector/lookahead/ptrace/priority.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    SIGNAL_CHECK_MS = 10,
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
    // We cannot tell a timeout or a failure on a socket that is out of our reach.
    bool is_opaque = file->kind == FILE_SOCKET && file->ours < 0;
    stream.is_over = is_opaque ? !may_be_disturbed(stopped) : socket_has_failed(file);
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

static bool would_be_interrupted(const struct hold *hold)
{
    struct task_status status;
    return !task_read_status(hold->task, &status) || status.state != 't' ||
           task_has_signal(hold->task, hold->signal) ||
           (status.threads > 1 && task_group_is_stopping(hold->task));
}

void stream_wait(struct stream *stream, short events)
{
    struct hold *hold = stream->stopped->hold;
    stream->mending = stream->mending ?: MENDING_DONE;
    // The poll may return at once, again and again, while whoever we wait for needs our CPU.
    priority_restore();
    if (monotonic_ns() > stream->deadline || would_be_interrupted(hold))
        stream_end(stream, MENDING_DONE);
    else if (hold_is_overdue(hold))
        stream_end(stream, MENDING_ABANDONED);
    else
        poll(&(struct pollfd){.fd = stream->file->ours, .events = events}, 1, SIGNAL_CHECK_MS);
}

bool stream_await_bytes(struct stream *stream)
{
    const struct descriptor *socket = stream->file;
    for (int count; !stream->is_over; stream_wait(stream, POLLIN)) {
        struct pollfd ending = {.fd = socket->ours, .events = POLLRDHUP};
        if (socket->ours < 0)
            return true;
        bool has_ended = poll(&ending, 1, 0) == 1 && ending.revents & POLLRDHUP;
        // A receive ends by itself at urgent data.
        bool is_at_mark = sockatmark(socket->ours) == 1;
        if (!is_at_mark && (ioctl(socket->ours, FIONREAD, &count) < 0 || count))
            return true;
        if (has_ended || is_at_mark) {
            stream_end(stream, MENDING_NEEDLESS);
            break;
        }
    }
    return false;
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
    enum rerun_end end = stream->deadline == NO_DEADLINE
                             ? rerun_sheltered(stream->stopped, again)
                             : rerun(stream->stopped, again, stream->deadline);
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

// TCP reports a broken connection once, and then a plain end of file. If our rerun got the error,
// the program must get it, though a call early; a reset may always take the last bytes with it.
static bool took_the_error(const struct stream *stream, long result)
{
    return (result == -ECONNRESET || result == -ECONNABORTED || result == -ETIMEDOUT ||
            result == -EHOSTUNREACH || result == -ENETUNREACH) &&
           socket_kind_of(stream->file) == SOCKET_TCP;
}

void stream_conclude(struct stream *stream, const struct system_call *again, uint64_t result)
{
    rerun_conclude(stream->stopped,
                   took_the_error(stream, again->result) ? again->result : (long)result);
    // The original call had moved some bytes, so it would have raised neither signal.
    if (again->result == -EPIPE && stream->file->kind == FILE_SOCKET)
        rerun_drop_signal(stream->stopped, SIGPIPE);
    else if (again->result == -EFBIG)
        rerun_drop_signal(stream->stopped, SIGXFSZ);
}
