// sendmmsg and recvmmsg that returned with fewer messages than they wait for, or a part of one.
#include "collector/lookahead/mending/pieces.h"

#include <sys/syscall.h>

static run_addr message_at(const struct system_call *call, uint64_t index)
{
    return (run_addr){call->arguments[1] + index * sizeof(struct mmsghdr)};
}

static bool set_length(pid_t thread, run_addr message, uint64_t length)
{
    return remote_write(thread, (run_addr){message.v + offsetof(struct mmsghdr, msg_len)},
                        &(unsigned){(unsigned)length}, sizeof(unsigned));
}

// Sets `done` and `goal` too.
static bool read_message(struct transfer *transfer, pid_t thread, run_addr message)
{
    unsigned length;
    if (!transfer_read_message(transfer, thread, message) ||
        !remote_read(thread, (run_addr){message.v + offsetof(struct mmsghdr, msg_len)}, &length,
                     sizeof length))
        return false;
    transfer->done = length;
    transfer->goal = transfer->buffers.total;
    return transfer->done <= transfer->goal;
}

// A receive that is cut in one message goes on to the next if bytes have come meanwhile. This moves
// them up to where they belong, and lowers the result to match. False if there was no such gap.
static bool close_gaps(pid_t thread, struct system_call *call)
{
    AUTO_VECTOR VECTOR(char) bytes = {0};
    struct transfer transfer;
    uint64_t count = (uint64_t)call->result, first = count, before_gap = 0;
    for (uint64_t i = 0; i < count; i++) {
        // Control messages belong to their bytes, and end a message by themselves.
        if (!read_message(&transfer, thread, message_at(call, i)) ||
            transfer.header.msg_controllen || transfer.header.msg_flags & MSG_CTRUNC)
            return false;
        if (first == count && transfer.done == transfer.goal)
            continue;
        if (first == count)
            first = i, before_gap = transfer.done;
        vector_reserve(&bytes, bytes.count + transfer.done + 1);
        if (!buffers_read(&transfer.buffers, thread, bytes.items + bytes.count, transfer.done))
            return false;
        bytes.count += transfer.done;
    }
    if (bytes.count == before_gap)
        return false;
    uint64_t next = first;
    for (size_t placed = 0; placed < bytes.count && next < count; next++) {
        if (!read_message(&transfer, thread, message_at(call, next)))
            break;
        size_t size = bytes.count - placed < transfer.goal ? bytes.count - placed : transfer.goal;
        buffers_write(&transfer.buffers, thread, bytes.items + placed, size);
        set_length(thread, message_at(call, next), size);
        placed += size;
    }
    call->result = (long)next;
    thread_set_call_result(thread, call->result);
    return true;
}

// On a stream, the last message that a batch counts may be only partly moved.
static void finish_last_message(struct stream *stream, const struct system_call *call)
{
    pid_t thread = stream->stopped->hold->task.thread;
    run_addr message = message_at(call, (uint64_t)call->result - 1);
    struct transfer transfer = {.form = FORM_BATCH};
    if (!read_message(&transfer, thread, message) || !transfer.done)
        return;
    uint64_t before = transfer.done;
    pieces_move(stream, &transfer);
    if (transfer.done > before && stream->stopped->hold->state != HOLD_LOST)
        set_length(thread, message, transfer.done);
}

// The kernel counts recvmmsg's timeout down in place, but checks it only after each message.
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
    // A datagram socket saves an error for the program's next call, and a rerun would consume it.
    if (!is_stream && !may_be_disturbed(&stopped))
        return MENDING_NEEDLESS;
    struct stream stream = stream_begin(&stopped, &socket, sends);
    // Each message has the socket's whole timeout.
    uint64_t timeout = socket_timeout(&socket, sends ? SO_SNDTIMEO : SO_RCVTIMEO);
    stream.renewal = timeout == UINT64_MAX ? 0 : timeout;
    stream_note_progress(&stream);
    for (;;) {
        if (fills_each && is_stream && !sends && stopped.hold->state != HOLD_LOST &&
            !stream.is_over && close_gaps(stopped.hold->task.thread, &call))
            stream.mending = MENDING_DONE;
        if (fills_each && is_stream)
            finish_last_message(&stream, &call);
        uint64_t done = (uint64_t)call.result;
        if (done >= goal || stream.is_over || (!sends && receive_has_timed_out(&stopped)))
            return stream.mending;
        if (is_stream && !sends && !stream_await_bytes(&stream))
            return stream.mending;
        struct system_call again = call;
        again.arguments[1] = message_at(&call, done).v;
        again.arguments[2] = goal - done;
        call.result += (long)stream_rerun(&stream, &again, goal - done);
        stream_conclude(&stream, &again, (uint64_t)call.result);
    }
}

enum mending batch_finish(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    bool is_batch = call->number == SYS_sendmmsg || call->number == SYS_recvmmsg;
    return is_batch && call->result ? finish_messages(stopped) : MENDING_NEEDLESS;
}
