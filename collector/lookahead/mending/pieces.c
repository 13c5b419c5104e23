#include "collector/lookahead/mending/pieces.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>

enum {
    PEEK_BYTES = 64 << 10
};

struct scratch {
    struct mmsghdr message;
    struct iovec piece;
};

union credentials {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct ucred))];
};

bool transfer_read_message(struct transfer *transfer, pid_t thread, run_addr address)
{
    struct msghdr *header = &transfer->header;
    return remote_read(thread, address, header, sizeof *header) &&
           buffers_read_vector(&transfer->buffers, thread, (run_addr){(uintptr_t)header->msg_iov},
                               header->msg_iovlen);
}

// The kernel has overwritten the size of the program's control buffer, so a rerun has no room for
// descriptors, and would close any that came. This waits for bytes that bring nothing but the
// credentials that the program already has, and returns how many there are; or 0, and ends there.
// A peek reports descriptors anywhere in the queue, so those of a later message end it too.
static size_t await_plain_bytes(struct stream *stream, const struct msghdr *header, size_t most)
{
    union credentials theirs = {0}, next = {0};
    size_t size = header->msg_controllen;
    // A receive ends by itself with the bytes that bring descriptors.
    if (size && (size > sizeof theirs ||
                 !remote_read(stream->stopped->hold->task.thread,
                              (run_addr){(uintptr_t)header->msg_control}, &theirs, size) ||
                 theirs.header.cmsg_type != SCM_CREDENTIALS))
        stream_end(stream, MENDING_NEEDLESS);
    else if (stream->file->ours < 0)
        stream_end(stream, MENDING_FAILED);
    AUTO_FREE char *bytes = xreallocarray(NULL, PEEK_BYTES, 1);
    while (!stream->is_over) {
        struct iovec room = {bytes, most < PEEK_BYTES ? most : PEEK_BYTES};
        struct msghdr peek = {
            .msg_iov = &room, .msg_iovlen = 1, .msg_control = &next, .msg_controllen = size};
        ssize_t count = recvmsg(stream->file->ours, &peek, MSG_PEEK | MSG_DONTWAIT);
        if (count < 0 && errno == EAGAIN)
            stream_wait(stream, POLLIN);
        else if (count > 0 && peek.msg_flags & MSG_CTRUNC)
            stream_end(stream, MENDING_FAILED);
        else if (count > 0 && memcmp(theirs.bytes, next.bytes, CMSG_LEN(sizeof(struct ucred))) == 0)
            return (size_t)count;
        else
            stream_end(stream, MENDING_DONE);
    }
    return 0;
}

static void move_flat(struct stream *stream, struct transfer *transfer, struct iovec piece)
{
    struct system_call again = *stream->stopped->call;
    uint64_t *buffer = &again.arguments[again.number == SYS_getrandom ? 0 : 1];
    buffer[0] = (uintptr_t)piece.iov_base;
    buffer[1] = piece.iov_len;
    // The length of the sender's address may now be more than there is room for.
    if (again.number == SYS_recvfrom)
        again.arguments[4] = again.arguments[5] = 0;
    transfer->done += stream_rerun(stream, &again, piece.iov_len);
    stream_conclude(stream, &again, transfer->done);
}

static void move_described(struct stream *stream, struct transfer *transfer, struct iovec piece)
{
    const struct stopped_call *stopped = stream->stopped;
    pid_t thread = stopped->hold->task.thread;
    run_addr at = thread_state_spare_stack(stopped->state, sizeof(struct scratch));
    uint64_t piece_at = at.v + offsetof(struct scratch, piece);
    struct scratch before,
        scratch = {{.msg_hdr = {.msg_iov = (struct iovec *)piece_at, .msg_iovlen = 1}}, piece};
    if (!remote_read(thread, at, &before, sizeof before) ||
        !remote_write(thread, at, &scratch, sizeof scratch)) {
        stream_end(stream, MENDING_FAILED);
        return;
    }
    struct system_call again = *stopped->call;
    again.arguments[1] = transfer->form == FORM_VECTOR ? piece_at : at.v;
    if (transfer->form != FORM_MESSAGE)
        again.arguments[2] = 1;
    bool is_batch = transfer->form == FORM_BATCH;
    uint64_t moved = stream_rerun(stream, &again, is_batch ? 1 : piece.iov_len);
    if (is_batch && moved) {
        moved = remote_read(thread, at, &scratch, sizeof scratch) ? scratch.message.msg_len : 0;
        if (!moved)
            stream_end(stream, MENDING_DONE);
    }
    transfer->done += moved;
    // After an exec by another thread, the thread id may belong to a new program.
    if (stopped->hold->state != HOLD_LOST)
        remote_write(thread, at, &before, sizeof before);
    stream_conclude(stream, &again, is_batch ? (uint64_t)stopped->call->result : transfer->done);
}

void pieces_move(struct stream *stream, struct transfer *transfer)
{
    bool may_get_descriptors = transfer->form >= FORM_MESSAGE && !stream->sends &&
                               transfer->header.msg_control &&
                               socket_kind_of(stream->file) == SOCKET_UNIX_STREAM;
    while (transfer->done < transfer->goal && !stream->is_over) {
        struct iovec piece = buffers_piece(&transfer->buffers, transfer->done, transfer->goal);
        if (may_get_descriptors)
            piece.iov_len = await_plain_bytes(stream, &transfer->header, piece.iov_len);
        else if (!stream->sends && stream->file->kind == FILE_SOCKET && !stream_await_bytes(stream))
            break;
        if (piece.iov_len && transfer->form == FORM_FLAT)
            move_flat(stream, transfer, piece);
        else if (piece.iov_len)
            move_described(stream, transfer, piece);
    }
}
