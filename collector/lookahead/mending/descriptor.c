#include "collector/lookahead/mending/descriptor.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum {
    ZERO_MINOR = 5,
    FULL_MINOR = 7,
    RANDOM_MINOR = 8,
    URANDOM_MINOR = 9,
    USB_MODEM_MAJOR = 166,
    USB_SERIAL_MAJOR = 188,
    FIRST_SERIAL_MINOR = 64, // of TTY_MAJOR; those below are consoles
};

struct text {
    char v[80];
};

static struct text path_of(const struct descriptor *descriptor)
{
    struct text path;
    snprintf(path.v, sizeof path.v, TASK_PATH "/fd/%d", descriptor->task.process,
             descriptor->task.thread, descriptor->number);
    return path;
}

static bool is_pseudo_terminal(dev_t device)
{
    return major(device) - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static enum file_kind kind_of_device(dev_t device)
{
    unsigned unit = minor(device);
    switch (major(device)) {
    case MEM_MAJOR:
        return unit == ZERO_MINOR || unit == FULL_MINOR || unit == RANDOM_MINOR ||
                       unit == URANDOM_MINOR
                   ? FILE_ENDLESS
                   : FILE_OTHER;
    case TTY_MAJOR:
    case TTYAUX_MAJOR:
    case USB_MODEM_MAJOR:
    case USB_SERIAL_MAJOR:
        return FILE_TERMINAL;
    default:
        return is_pseudo_terminal(device) ? FILE_TERMINAL : FILE_OTHER;
    }
}

static enum file_kind kind_of(const struct stat *status)
{
    switch (status->st_mode & S_IFMT) {
    case S_IFREG:
        return FILE_REGULAR;
    case S_IFIFO:
        return FILE_PIPE;
    case S_IFSOCK:
        return FILE_SOCKET;
    case S_IFCHR:
        return kind_of_device(status->st_rdev);
    default:
        return FILE_OTHER;
    }
}

struct descriptor descriptor_inspect(struct task_id task, uint64_t argument)
{
    struct descriptor descriptor = {task, (int)argument, .ours = -1};
    if (stat(path_of(&descriptor).v, &descriptor.status) == 0)
        descriptor.kind = kind_of(&descriptor.status);
    return descriptor;
}

void descriptor_deinit(struct descriptor *descriptor)
{
    cleanup_close(&descriptor->ours);
    descriptor->ours = -1;
}

bool descriptor_blocks(const struct descriptor *descriptor)
{
    AUTO_FREE char *text = file_read_text(TASK_PATH "/fdinfo/%d", descriptor->task.process,
                                          descriptor->task.thread, descriptor->number);
    const char *flags = text ? strstr(text, "flags:") : NULL;
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

// Keeps `opened` only if it is the file that we inspected. The descriptor number may have been
// reused, or mean another file in the leader's table.
static bool adopt(struct descriptor *descriptor, int opened)
{
    AUTO_CLOSE int fd = opened;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    errno = ESTALE;
    if (status.st_dev != descriptor->status.st_dev || status.st_ino != descriptor->status.st_ino)
        return false;
    descriptor_deinit(descriptor);
    descriptor->ours = take_fd(&fd);
    return true;
}

bool descriptor_borrow(struct descriptor *descriptor)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, descriptor->task.process, 0);
    return process >= 0 &&
           adopt(descriptor, (int)syscall(SYS_pidfd_getfd, process, descriptor->number, 0));
}

bool descriptor_reopen(struct descriptor *descriptor, int access)
{
    // Opening /dev/ptmx or /dev/tty gives another terminal, and a serial port signals its peer.
    dev_t device = descriptor->status.st_rdev;
    bool is_console = major(device) == TTY_MAJOR && minor(device) < FIRST_SERIAL_MINOR;
    errno = EPERM;
    return (descriptor->kind == FILE_PIPE || is_console || is_pseudo_terminal(device)) &&
           adopt(descriptor,
                 open(path_of(descriptor).v, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

enum socket_kind socket_kind_of(const struct descriptor *socket)
{
    if (socket->kind != FILE_SOCKET)
        return SOCKET_OTHER;
    struct text name = {""};
    getxattr(path_of(socket).v, "system.sockprotoname", name.v, sizeof name.v - 1);
    if (strstr(name.v, "TCP"))
        return SOCKET_TCP;
    if (strcmp(name.v, "UNIX-STREAM") == 0)
        return SOCKET_UNIX_STREAM;
    if (socket_option(socket, SO_TYPE, 0) != SOCK_STREAM)
        return SOCKET_OTHER;
    // Before Linux 5.15, all Unix sockets have one name.
    return strcmp(name.v, "UNIX") == 0 ? SOCKET_UNIX_STREAM : SOCKET_OTHER_STREAM;
}

int socket_option(const struct descriptor *socket, int option, int fallback)
{
    int value = fallback;
    getsockopt(socket->ours, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

uint64_t socket_timeout(const struct descriptor *socket, int option)
{
    struct timeval limit = {0};
    getsockopt(socket->ours, SOL_SOCKET, option, &limit, &(socklen_t){sizeof limit});
    if (limit.tv_sec > INT32_MAX)
        return UINT64_MAX;
    return ((uint64_t)limit.tv_sec * NS_PER_SECOND + (uint64_t)limit.tv_usec * NS_PER_US)
               ?: UINT64_MAX;
}

bool socket_has_failed(const struct descriptor *socket)
{
    // POLLERR alone may only announce timestamps.
    struct pollfd events = {.fd = socket->ours};
    return socket->kind == FILE_SOCKET && poll(&events, 1, 0) == 1 && events.revents & POLLERR &&
           events.revents & POLLHUP;
}
