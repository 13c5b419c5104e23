// Copies within the kernel that ended early: sendfile, splice and copy_file_range, to a file or a
// blocking stream socket. To a pipe, they return short by themselves.
#include "collector/lookahead/mending/buffers.h"
#include "collector/lookahead/mending/stream.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

// A splice ends when its pipe is empty, where a rerun would wait.
static uint64_t bytes_in_pipe(const struct stopped_call *stopped)
{
    AUTO_DESCRIPTOR source = descriptor_inspect(stopped->hold->task, stopped->call->arguments[0]);
    int count = 0;
    if (source.kind == FILE_PIPE && descriptor_reopen(&source, O_RDONLY))
        ioctl(source.ours, FIONREAD, &count);
    return (uint64_t)count;
}

static bool takes_everything(struct descriptor *target)
{
    if (target->kind != FILE_SOCKET || !descriptor_blocks(target))
        return target->kind == FILE_REGULAR;
    descriptor_borrow(target);
    return socket_kind_of(target) != SOCKET_OTHER;
}

enum mending copy_finish(const struct stopped_call *stopped)
{
    struct system_call again = *stopped->call;
    bool is_sendfile = again.number == SYS_sendfile, is_splice = again.number == SYS_splice;
    if (!is_sendfile && !is_splice && again.number != SYS_copy_file_range)
        return MENDING_NEEDLESS;
    uint64_t *count = &again.arguments[is_sendfile ? 3 : 4];
    uint64_t done = (uint64_t)again.result;
    uint64_t goal = *count < LONGEST_TRANSFER ? *count : LONGEST_TRANSFER;
    if (!done || done >= goal || (is_splice && !may_be_disturbed(stopped)))
        return MENDING_NEEDLESS;
    AUTO_DESCRIPTOR target =
        descriptor_inspect(stopped->hold->task, again.arguments[is_sendfile ? 0 : 2]);
    if (!takes_everything(&target))
        return MENDING_NEEDLESS;
    if (is_splice) {
        uint64_t ready = done + bytes_in_pipe(stopped);
        goal = ready < goal ? ready : goal;
    }
    // The kernel has moved the offsets on.
    struct stream stream = stream_begin(stopped, &target, true);
    while (done < goal && !stream.is_over) {
        *count = goal - done;
        done += stream_rerun(&stream, &again, *count);
        stream_conclude(&stream, &again, done);
    }
    return stream.mending;
}
