#include "collector/process/group_monitor.h"

#include "base/file.h"
#include "base/task.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    WATCH_REQUEST = 0, // any other request is a signal's number
    WATCH_INTERVAL_MS = 50,
};

static bool is_stopped(pid_t pid)
{
    struct task_status status;
    return task_read_status((struct task_id){pid, pid}, &status) &&
           (status.state == 'T' || status.state == 't');
}

// Ignores a signal from the parent, which sends SIGCONT only to wake the monitor.
static bool take_pending(int signal, pid_t parent)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    siginfo_t info;
    return sigtimedwait(&set, &info, &(struct timespec){0}) == signal && info.si_pid != parent;
}

// `pkill p2b-record` must not reach us too, or its signal would look like one to the group.
static void shed_our_name(void)
{
    prctl(PR_SET_NAME, "signal-monitor");
    AUTO_FREE char *status = file_read_text("/proc/self/stat");
    char *rest = status ? strrchr(status, ')') : NULL;
    for (int field = 2; rest && field < 48; field++)
        strsep(&rest, " ");
    if (!rest)
        return;
    uintptr_t start = strtoull(rest, &rest, 10), end = strtoull(rest, NULL, 10);
    if (start == (uintptr_t)program_invocation_name && end > start)
        memset(program_invocation_name, 0, end - start);
}

static _Noreturn void serve(int socket, pid_t parent, pid_t program)
{
    // The monitor must not keep the program's pipes open.
    dup2(socket, 0);
    closefrom(1);
    shed_our_name();
    unsigned char request = 1;
    // The first answer says that we are ready.
    for (bool answer = false;; answer = take_pending(request, parent)) {
        send(0, &answer, 1, MSG_NOSIGNAL);
        do {
            while (request == WATCH_REQUEST &&
                   poll(&(struct pollfd){.events = POLLIN}, 1, WATCH_INTERVAL_MS) == 0) {
                if (!is_stopped(program))
                    kill(parent, SIGCONT);
            }
            if (read(0, &request, 1) != 1)
                _exit(0);
        } while (request == WATCH_REQUEST);
    }
}

static bool read_answer(const struct group_monitor *monitor)
{
    bool answer = false;
    // A SIGSTOP to the group also stops the monitor, and the SIGCONT may have come to us alone.
    while (poll(&(struct pollfd){.fd = monitor->socket, .events = POLLIN}, 1, WATCH_INTERVAL_MS) ==
           0)
        kill(monitor->pid, SIGCONT);
    return read(monitor->socket, &answer, 1) == 1 && answer;
}

struct error *group_monitor_start(struct group_monitor *monitor, pid_t program)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot make a socket pair");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return error_errno(errno, "cannot fork");
    if (pid == 0)
        serve(theirs, parent, program);
    close(take_fd(&theirs));
    *monitor = (struct group_monitor){pid, take_fd(&ours)};
    read_answer(monitor);
    return NULL;
}

void group_monitor_stop(struct group_monitor *monitor)
{
    if (!monitor->pid)
        return;
    kill(monitor->pid, SIGKILL);
    waitpid(monitor->pid, NULL, 0);
    close(monitor->socket);
    monitor->pid = 0;
}

static bool ask(const struct group_monitor *monitor, unsigned char request)
{
    return send(monitor->socket, &request, 1, MSG_NOSIGNAL) == 1;
}

bool group_monitor_got(const struct group_monitor *monitor, int signal)
{
    return ask(monitor, (unsigned char)signal) && read_answer(monitor);
}

void group_monitor_watch(const struct group_monitor *monitor)
{
    ask(monitor, WATCH_REQUEST);
}
