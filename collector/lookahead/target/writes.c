#include "collector/lookahead/target/writes.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

enum {
    CHUNK_BYTES = 64 << 10,
    SIGNAL_CHECK_MS = 10,
};

// The buffers of a write, in the thread's memory.
struct buffers {
    struct iovec parts[IOV_MAX];
    size_t count;
    uint64_t total;
};

static bool read_remote(pid_t thread, uint64_t address, void *bytes, size_t size)
{
    return process_vm_readv(thread, &(struct iovec){bytes, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

static bool find_buffers(pid_t thread, const struct system_call *call, struct buffers *buffers)
{
    const uint64_t *arguments = call->arguments;
    struct msghdr message = {.msg_iov = (struct iovec *)arguments[1], .msg_iovlen = arguments[2]};
    switch (call->number) {
    case SYS_sendto:
    case SYS_write:
        buffers->parts[0] = (struct iovec){(void *)arguments[1], arguments[2]};
        buffers->count = 1;
        buffers->total = arguments[2];
        return call->number == SYS_write || !(arguments[3] & MSG_DONTWAIT);
    case SYS_sendmsg:
        if ((arguments[2] & MSG_DONTWAIT) ||
            !read_remote(thread, arguments[1], &message, sizeof message))
            return false;
        break;
    case SYS_writev:
        break;
    default:
        return false;
    }
    buffers->count = message.msg_iovlen;
    if (buffers->count > IOV_MAX || !read_remote(thread, (uintptr_t)message.msg_iov, buffers->parts,
                                                 buffers->count * sizeof(struct iovec)))
        return false;
    buffers->total = 0;
    for (size_t i = 0; i < buffers->count; i++)
        buffers->total += buffers->parts[i].iov_len;
    return true;
}

// Returns how many bytes from `done` on it put into `chunk`; 0 on failure.
static size_t read_chunk(pid_t thread, const struct buffers *buffers, uint64_t done, char *chunk)
{
    for (size_t i = 0; i < buffers->count; done -= buffers->parts[i++].iov_len) {
        const struct iovec *part = &buffers->parts[i];
        if (done >= part->iov_len)
            continue;
        size_t size = part->iov_len - done < CHUNK_BYTES ? part->iov_len - done : CHUNK_BYTES;
        return read_remote(thread, (uintptr_t)part->iov_base + done, chunk, size) ? size : 0;
    }
    return 0;
}

// A descriptor of ours for the same file. Setting O_NONBLOCK on a shared one would change the
// program's, so pipes and terminals are opened anew, and sockets take a flag instead.
static int borrow(struct task_id task, int fd, const char *path, const struct stat *status)
{
    if (S_ISSOCK(status->st_mode)) {
        AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, task.process, 0);
        return process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    }
    // Opening /dev/ptmx or /dev/tty would give another terminal.
    errno = EPERM;
    if (S_ISCHR(status->st_mode) && major(status->st_rdev) == TTYAUX_MAJOR)
        return -1;
    return open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool may_block(const struct stat *status)
{
    unsigned driver = S_ISCHR(status->st_mode) ? major(status->st_rdev) : 0;
    return S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode) || driver == TTY_MAJOR ||
           driver == TTYAUX_MAJOR || driver - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static uint64_t deadline_of(int fd)
{
    struct timeval limit = {0};
    getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){sizeof limit});
    uint64_t wait = (uint64_t)limit.tv_sec * NS_PER_SECOND + (uint64_t)limit.tv_usec * NS_PER_US;
    return wait ? monotonic_ns() + wait : UINT64_MAX;
}

static bool would_be_interrupted(const struct hold *hold)
{
    struct task_status status;
    return !task_read_status(hold->task, &status) || status.state != 't' ||
           task_has_signal(hold->task, hold->signal) ||
           (status.threads > 1 && task_group_is_stopping(hold->task));
}

static enum mending write_the_rest(struct hold *hold, int fd, bool is_socket,
                                   const struct buffers *buffers, uint64_t done)
{
    AUTO_FREE char *chunk = xreallocarray(NULL, CHUNK_BYTES, 1);
    for (uint64_t deadline = deadline_of(fd); done < buffers->total;) {
        size_t size = read_chunk(hold->task.thread, buffers, done, chunk);
        if (!size)
            break;
        ssize_t written =
            is_socket ? send(fd, chunk, size, MSG_DONTWAIT | MSG_NOSIGNAL) : write(fd, chunk, size);
        if (written > 0) {
            done += (uint64_t)written;
            thread_set_call_result(hold->task.thread, (long)done);
        } else if (errno != EAGAIN || monotonic_ns() > deadline || would_be_interrupted(hold)) {
            break;
        } else if (hold_is_overdue(hold)) {
            return MENDING_ABANDONED;
        } else {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, SIGNAL_CHECK_MS);
        }
    }
    return MENDING_DONE;
}

enum mending write_finish(struct hold *hold, const struct system_call *call)
{
    struct task_id task = hold->task;
    struct buffers buffers;
    if (!find_buffers(task.thread, call, &buffers) || (uint64_t)call->result >= buffers.total)
        return MENDING_NEEDLESS;
    int theirs = (int)call->arguments[0];
    AUTO_FREE char *path = xasprintf(TASK_PATH "/fd/%d", task.process, task.thread, theirs);
    struct stat status;
    if (stat(path, &status) < 0 || !may_block(&status) || !task_descriptor_blocks(task, theirs))
        return MENDING_NEEDLESS;
    AUTO_CLOSE int fd = borrow(task, theirs, path, &status);
    if (fd < 0)
        return errno == ENXIO ? MENDING_NEEDLESS : MENDING_FAILED; // ENXIO: its reader is gone
    return write_the_rest(hold, fd, S_ISSOCK(status.st_mode), &buffers, (uint64_t)call->result);
}
