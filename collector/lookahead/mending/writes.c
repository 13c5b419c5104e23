#include "collector/lookahead/mending/writes.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    CHUNK_BYTES = 64 << 10,
};

void write_the_rest(struct stream *stream, const struct buffers *buffers, uint64_t done)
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
