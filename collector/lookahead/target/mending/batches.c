#include "collector/lookahead/target/mending/batches.h"

#include "base/clock.h"
#include "base/file.h"
#include "collector/lookahead/target/mending/pieces.h"
#include "collector/lookahead/target/mending/waits.h"

#include <linux/aio_abi.h>
#include <sys/syscall.h>

// Of io_uring_enter.
enum {
    RING_WAITS = 1 << 0,
    RING_IS_REGISTERED = 1 << 4,
};

static run_addr message_at(const struct system_call *call, uint64_t index)
{
    return (run_addr){call->arguments[1] + index * sizeof(struct mmsghdr)};
}

// On a stream, the last message that a batch counts may be only partly moved.
static void finish_last_message(struct stream *stream, const struct system_call *call)
{
    pid_t thread = stream->stopped->hold->task.thread;
    run_addr message = message_at(call, (uint64_t)call->result - 1);
    run_addr length_at = {message.v + offsetof(struct mmsghdr, msg_len)};
    struct transfer transfer = {.form = FORM_BATCH};
    unsigned length;
    if (!transfer_read_message(&transfer, thread, message) ||
        !remote_read(thread, length_at, &length, sizeof length) || !length)
        return;
    transfer.done = length;
    transfer.goal = transfer.buffers.total;
    pieces_move(stream, &transfer);
    if (transfer.done > length && stream->stopped->hold->state != HOLD_LOST)
        remote_write(thread, length_at, &(unsigned){(unsigned)transfer.done}, sizeof length);
}

// The kernel counts it down in place, but only looks at it after each message.
static bool receive_has_timed_out(const struct stopped_call *stopped)
{
    return !remote_read_timeout(stopped->hold->task.thread,
                                (run_addr){stopped->call->arguments[4]});
}

static enum mending finish_messages(const struct stopped_call *original)
{
    struct system_call call = *original->call;
    const struct stopped_call stopped = {original->hold, original->state, &call};
    bool sends = call.number == SYS_sendmmsg;
    uint64_t flags = call.arguments[3], goal = (uint32_t)call.arguments[2];
    goal = sends && goal > IOV_MAX ? IOV_MAX : goal;
    if (flags & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_PEEK | MSG_OOB))
        return MENDING_NEEDLESS;
    if (!sends && flags & MSG_WAITFORONE)
        goal = 1;
    bool fills_each = (sends || flags & MSG_WAITALL) && (uint64_t)call.result <= goal;
    if ((uint64_t)call.result >= goal && !fills_each)
        return MENDING_NEEDLESS;
    AUTO_DESCRIPTOR socket = descriptor_inspect(stopped.hold->task, call.arguments[0]);
    if (!descriptor_blocks(&socket))
        return MENDING_NEEDLESS;
    descriptor_borrow(&socket);
    bool is_stream = socket_kind_of(&socket) != SOCKET_OTHER;
    // A datagram socket keeps an error for the next call, and that one is the program's.
    if (!is_stream && !may_be_disturbed(&stopped))
        return MENDING_NEEDLESS;
    struct stream stream = stream_begin(&stopped, &socket, sends);
    // Each message has the socket's whole timeout.
    uint64_t timeout = socket_timeout(&socket, sends ? SO_SNDTIMEO : SO_RCVTIMEO);
    stream.renewal = timeout == UINT64_MAX ? 0 : timeout;
    stream_note_progress(&stream);
    for (;;) {
        if (fills_each && is_stream)
            finish_last_message(&stream, &call);
        uint64_t done = (uint64_t)call.result;
        if (done >= goal || stream.is_over || (!sends && receive_has_timed_out(&stopped)))
            return stream.mending;
        struct system_call again = call;
        again.arguments[1] = message_at(&call, done).v;
        again.arguments[2] = goal - done;
        call.result += (long)stream_rerun(&stream, &again, goal - done);
        stream_conclude(&stream, &again, (uint64_t)call.result);
    }
}

static enum mending finish_events(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    const uint64_t *arguments = call->arguments;
    uint64_t done = (uint64_t)call->result;
    if (done >= arguments[1])
        return MENDING_NEEDLESS;
    uint64_t timeout = remote_read_timeout(stopped->hold->task.thread, (run_addr){arguments[4]});
    if (!timeout || (timeout != UINT64_MAX && !may_be_disturbed(stopped)))
        return MENDING_NEEDLESS;
    uint64_t deadline = call_deadline(call, timeout);
    struct system_call again = *call;
    enum rerun_end end;
    bool goes_on;
    do {
        again.arguments[1] = arguments[1] - done;
        again.arguments[2] = arguments[2] - done;
        again.arguments[3] = arguments[3] + done * sizeof(struct io_event);
        end = rerun(stopped, &again, deadline);
        goes_on = end == RERUN_RETURNED && again.result > 0;
        done += goes_on ? (uint64_t)again.result : 0;
        rerun_conclude(stopped, (long)done);
    } while (goes_on && done < arguments[1]);
    return mending_after(end);
}

// A completed timeout request ends the wait too.
static bool ring_still_waits(const struct stopped_call *stopped)
{
    struct task_id task = stopped->hold->task;
    const uint64_t *arguments = stopped->call->arguments;
    AUTO_FREE char *text =
        file_read_text(TASK_PATH "/fdinfo/%d", task.process, task.thread, (int)arguments[0]);
    const char *head = text ? strstr(text, "\nCqHead:") : NULL;
    const char *tail = text ? strstr(text, "\nCqTail:") : NULL;
    if (!head || !tail || strstr(text, "res:-62,"))
        return false;
    size_t label = strlen("\nCqHead:");
    uint32_t ready = (uint32_t)(strtoul(tail + label, NULL, 10) - strtoul(head + label, NULL, 10));
    return ready < (uint32_t)arguments[2];
}

// Once it has submitted or found anything, the call does not tell that its wait was cut short.
static enum mending finish_ring_wait(const struct stopped_call *stopped)
{
    struct system_call again = *stopped->call;
    bool submitted_all = (uint64_t)again.result == (uint32_t)again.arguments[1];
    if ((again.arguments[3] & (RING_WAITS | RING_IS_REGISTERED)) != RING_WAITS || !submitted_all ||
        !may_be_disturbed(stopped) || !ring_still_waits(stopped))
        return MENDING_NEEDLESS;
    uint64_t deadline = call_deadline(&again, ring_timeout(stopped));
    again.arguments[1] = 0;
    enum rerun_end end;
    do {
        end = rerun(stopped, &again, deadline);
        rerun_conclude(stopped, stopped->call->result);
    } while (end == RERUN_RETURNED && !again.result && monotonic_ns() < deadline &&
             has_queued_signal(stopped->hold) && ring_still_waits(stopped));
    return mending_after(end);
}

enum mending batch_finish(const struct stopped_call *stopped)
{
    switch (stopped->call->number) {
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        return stopped->call->result ? finish_messages(stopped) : MENDING_NEEDLESS;
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return stopped->call->result ? finish_events(stopped) : MENDING_NEEDLESS;
    case SYS_io_uring_enter:
        return finish_ring_wait(stopped);
    default:
        return MENDING_NEEDLESS;
    }
}
