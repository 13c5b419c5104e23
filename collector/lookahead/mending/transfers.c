// Reads and writes that moved fewer bytes than they promise: blocking writes, MSG_WAITALL,
// SO_RCVLOWAT, a terminal's VMIN, and zeros and random bytes.
#include "collector/lookahead/mending/pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <termios.h>

enum {
    ENDLESS_STEP_BYTES = 4096, // zeros and random bytes are only ever cut at a multiple of this
    PTMX_MINOR = 2,
    CHUNK_BYTES = 64 << 10,
};

struct transfer_kind {
    long number;
    enum buffer_form form;
    bool sends;
    int flags; // the argument that holds MSG_* flags, or 0
};

static const struct transfer_kind TRANSFERS[] = {
    {SYS_read, FORM_FLAT, false, 0},       {SYS_write, FORM_FLAT, true, 0},
    {SYS_pread64, FORM_FLAT, false, 0},    {SYS_recvfrom, FORM_FLAT, false, 3},
    {SYS_sendto, FORM_FLAT, true, 3},      {SYS_readv, FORM_VECTOR, false, 0},
    {SYS_writev, FORM_VECTOR, true, 0},    {SYS_preadv, FORM_VECTOR, false, 0},
    {SYS_preadv2, FORM_VECTOR, false, 0},  {SYS_pwritev2, FORM_VECTOR, true, 0},
    {SYS_recvmsg, FORM_MESSAGE, false, 2}, {SYS_sendmsg, FORM_MESSAGE, true, 2},
};

static const struct transfer_kind *find_transfer(long number)
{
    for (size_t i = 0; i < COUNT_OF(TRANSFERS); i++) {
        if (TRANSFERS[i].number == number)
            return &TRANSFERS[i];
    }
    return NULL;
}

static bool read_buffers(const struct stopped_call *stopped, struct transfer *transfer)
{
    pid_t thread = stopped->hold->task.thread;
    run_addr address = {stopped->call->arguments[1]};
    uint64_t count = stopped->call->arguments[2];
    if (transfer->form == FORM_MESSAGE)
        return transfer_read_message(transfer, thread, address);
    if (transfer->form == FORM_VECTOR)
        return buffers_read_vector(&transfer->buffers, thread, address, count);
    buffers_set_flat(&transfer->buffers, address, count);
    return true;
}

static enum mending rerun_to(const struct stopped_call *stopped, struct descriptor *file,
                             bool sends, struct transfer *transfer, uint64_t goal)
{
    transfer->goal = goal < transfer->buffers.total ? goal : transfer->buffers.total;
    if (transfer->done >= transfer->goal)
        return MENDING_NEEDLESS;
    struct stream stream = stream_begin(stopped, file, sends);
    pieces_move(&stream, transfer);
    return stream.mending;
}

// Writes in the held thread's place, through our own descriptor, and raises the thread's result as
// we go. If we die meanwhile, the program sees only a short write, which a rerun cannot promise.
// Gives up where the thread's own write would: on an error, a timeout or a signal.
static void write_the_rest(struct stream *stream, const struct buffers *buffers, uint64_t done)
{
    pid_t thread = stream->stopped->hold->task.thread;
    const struct descriptor *file = stream->file;
    AUTO_FREE char *chunk = xreallocarray(NULL, CHUNK_BYTES, 1);
    while (done < buffers->total && !stream->is_over && !socket_has_failed(file)) {
        uint64_t end = buffers->total - done < CHUNK_BYTES ? buffers->total : done + CHUNK_BYTES;
        struct iovec piece = buffers_piece(buffers, done, end);
        if (!remote_read(thread, (run_addr){(uintptr_t)piece.iov_base}, chunk, piece.iov_len))
            break;
        // O_NONBLOCK on a borrowed socket would be the program's too.
        ssize_t written = file->kind == FILE_SOCKET
                              ? send(file->ours, chunk, piece.iov_len, MSG_DONTWAIT | MSG_NOSIGNAL)
                              : write(file->ours, chunk, piece.iov_len);
        if (written > 0) {
            done += (uint64_t)written;
            thread_set_call_result(thread, (long)done);
            stream_note_progress(stream);
        } else if (written < 0 && errno == EAGAIN) {
            stream_wait(stream, POLLOUT);
        } else {
            break;
        }
    }
    stream_end(stream, MENDING_DONE);
}

static enum mending finish_write(const struct stopped_call *stopped, struct descriptor *file,
                                 struct transfer *transfer)
{
    bool is_socket = file->kind == FILE_SOCKET;
    if (is_socket ? descriptor_borrow(file) : descriptor_reopen(file, O_WRONLY)) {
        struct stream stream = stream_begin(stopped, file, true);
        write_the_rest(&stream, &transfer->buffers, transfer->done);
        return stream.mending;
    }
    if (errno == ENXIO) // its reader is gone
        return MENDING_NEEDLESS;
    return rerun_to(stopped, file, true, transfer, UINT64_MAX);
}

// With VTIME, a pause ends the read by itself. The master side of a terminal has no VMIN.
static uint64_t least_read_of_terminal(struct descriptor *file)
{
    struct termios modes;
    bool has_minimum = file->status.st_rdev != makedev(TTYAUX_MAJOR, PTMX_MINOR) &&
                       (descriptor_borrow(file) || descriptor_reopen(file, O_RDONLY)) &&
                       tcgetattr(file->ours, &modes) == 0 && !(modes.c_lflag & ICANON) &&
                       !modes.c_cc[VTIME];
    return has_minimum ? modes.c_cc[VMIN] : 0;
}

// A peek takes nothing, so it is made again as a whole.
static enum mending peek_again(const struct stopped_call *stopped, struct descriptor *socket,
                               uint64_t goal)
{
    struct stream stream = stream_begin(stopped, socket, false);
    struct system_call again = *stopped->call;
    if (again.number == SYS_recvfrom)
        again.arguments[4] = again.arguments[5] = 0;
    for (uint64_t seen = (uint64_t)again.result; seen < goal && !stream.is_over;) {
        uint64_t before = seen;
        seen = stream_rerun(&stream, &again, goal) ?: seen;
        stream_conclude(&stream, &again, seen);
        if (seen == before && !has_queued_signal(stopped->hold))
            break;
    }
    return stream.mending;
}

static enum mending finish_receive(const struct stopped_call *stopped, struct descriptor *socket,
                                   struct transfer *transfer, uint64_t flags)
{
    descriptor_borrow(socket);
    uint64_t least =
        flags & MSG_WAITALL ? UINT64_MAX : (uint64_t)socket_option(socket, SO_RCVLOWAT, 1);
    uint64_t goal = least < transfer->buffers.total ? least : transfer->buffers.total;
    enum socket_kind kind = transfer->done < goal ? socket_kind_of(socket) : SOCKET_OTHER;
    // On a Unix socket, a peek never waits for more, and descriptors end a receive even if they
    // find no room.
    bool ends_by_itself = flags & MSG_PEEK || (transfer->form == FORM_MESSAGE &&
                                               transfer->header.msg_flags & MSG_CTRUNC);
    if (kind == SOCKET_OTHER || (kind == SOCKET_UNIX_STREAM && ends_by_itself))
        return MENDING_NEEDLESS;
    if (flags & MSG_PEEK && socket_option(socket, SO_PEEK_OFF, -1) < 0)
        return peek_again(stopped, socket, goal);
    return rerun_to(stopped, socket, false, transfer, goal);
}

static enum mending finish_random(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    struct transfer transfer = {FORM_FLAT, .done = (uint64_t)call->result};
    buffers_set_flat(&transfer.buffers, (run_addr){call->arguments[0]}, call->arguments[1]);
    return rerun_to(stopped, &(struct descriptor){.kind = FILE_ENDLESS, .ours = -1}, false,
                    &transfer, UINT64_MAX);
}

static enum mending finish(const struct stopped_call *stopped, const struct transfer_kind *kind,
                           uint64_t flags)
{
    struct transfer transfer = {kind->form, .done = (uint64_t)stopped->call->result};
    if (!read_buffers(stopped, &transfer) || transfer.done >= transfer.buffers.total)
        return MENDING_NEEDLESS;
    AUTO_DESCRIPTOR file = descriptor_inspect(stopped->hold->task, stopped->call->arguments[0]);
    if (file.kind == FILE_ENDLESS)
        return rerun_to(stopped, &file, kind->sends, &transfer, UINT64_MAX);
    bool waits_for_more = file.kind == FILE_SOCKET || file.kind == FILE_TERMINAL ||
                          (file.kind == FILE_PIPE && kind->sends);
    if (!waits_for_more || !descriptor_blocks(&file))
        return MENDING_NEEDLESS;
    if (kind->sends)
        return finish_write(stopped, &file, &transfer);
    if (file.kind == FILE_SOCKET)
        return finish_receive(stopped, &file, &transfer, flags);
    return rerun_to(stopped, &file, false, &transfer, least_read_of_terminal(&file));
}

enum mending transfer_finish(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    uint64_t done = (uint64_t)call->result;
    if (call->number == SYS_getrandom && done && done < call->arguments[1])
        return finish_random(stopped);
    const struct transfer_kind *kind = done ? find_transfer(call->number) : NULL;
    if (!kind || (kind->form == FORM_FLAT && done >= call->arguments[2]))
        return MENDING_NEEDLESS;
    uint64_t flags = kind->flags ? call->arguments[kind->flags] : 0;
    bool takes_rw_flags = call->number == SYS_preadv2 || call->number == SYS_pwritev2;
    if (flags & (MSG_DONTWAIT | MSG_ERRQUEUE) || (flags & MSG_OOB && !kind->sends) ||
        (takes_rw_flags && call->arguments[5] & RWF_NOWAIT))
        return MENDING_NEEDLESS;
    // Most calls of a server are reads that had room to spare, so those must cost little.
    if (!kind->sends && !(flags & MSG_WAITALL) && done % ENDLESS_STEP_BYTES &&
        !may_be_disturbed(stopped))
        return MENDING_NEEDLESS;
    return finish(stopped, kind, flags);
}
