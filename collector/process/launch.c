#include "collector/process/launch.h"

#include "base/memory.h"
#include "collector/process/job_control.h"
#include "collector/process/signals.h"
#include "collector/process/suspension.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

void launch_reserve_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

// A reader of the program's output gets EOF only once we have closed our copy too. Descriptors that
// we opened ourselves are close-on-exec, and inherited ones are not.
static void drop_inherited_descriptors(void)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0) {
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
    }
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
    closedir(directory);
}

static _Noreturn void run_child(int gate, char *const *command, const sigset_t *mask,
                                const struct sigaction *on_child)
{
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(EXIT_OUR_FAILURE);
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int code = errno;
    send(gate, &code, sizeof code, MSG_NOSIGNAL);
    _exit(EXIT_CANNOT_RUN);
}

struct error *launch_prepare(struct launch *launch, char *const *command)
{
    *launch = (struct launch){.program = command[0], .gate = -1, .signals = -1};
    sigset_t all, inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited_mask);
    // An ignored SIGCHLD would throw the exit status away.
    struct sigaction inherited_action;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_action);

    int ends[2];
    launch->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (launch->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot prepare to run the program");
    launch->gate = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], command, &inherited_mask, &inherited_action);
    }
    int code = errno;
    close(ends[1]);
    if (pid < 0)
        return error_errno(code, "cannot fork");
    launch->pid = pid;
    drop_inherited_descriptors();
    return group_monitor_start(&launch->monitor, pid);
}

struct error *launch_release(struct launch *launch)
{
    int code;
    launch->released = true;
    send(launch->gate, "", 1, MSG_NOSIGNAL);
    if (read(launch->gate, &code, sizeof code) != sizeof code)
        return NULL;
    waitpid(launch->pid, NULL, 0);
    launch->pid = 0;
    return error_errno(code, "cannot run %s", launch->program);
}

static void relay(struct launch *launch, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    pid_t sender = (pid_t)info->ssi_pid;
    // Our own writes raise SIGPIPE and SIGXFSZ in our name.
    if (signal == SIGCHLD || sender == getpid() || sender == launch->monitor.pid)
        return;
    if (group_monitor_got(&launch->monitor, signal) && getpgid(launch->pid) == getpgrp())
        return;
    // The program meant it for its parent, and must not get it back.
    if (sender == launch->pid)
        return;
    if (job_control_includes(signal) && job_control_overtaken(signal))
        return;
    if (signal == SIGUSR1)
        launch->snapshot_asked_for = true;
    else if (info->ssi_code == SI_QUEUE)
        sigqueue(launch->pid, signal, (union sigval){.sival_int = info->ssi_int});
    else
        kill(launch->pid, signal);
}

static void relay_pending(struct launch *launch)
{
    struct signalfd_siginfo info;
    while (read(launch->signals, &info, sizeof info) == sizeof info) {
        relay(launch, &info);
        if (job_control_includes((int)info.ssi_signo))
            job_control_reconcile(&launch->monitor);
    }
}

// Orphans come to us if a source has made us a subreaper.
static void reap_orphans(const struct launch *launch)
{
    for (;;) {
        siginfo_t info = {0};
        waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD);
        if (!info.si_pid || info.si_code == CLD_TRAPPED || info.si_pid == launch->pid ||
            info.si_pid == launch->monitor.pid)
            return;
        waitpid(info.si_pid, NULL, WNOHANG);
    }
}

// Whether the program has one of waitid's `changes` to report. A parent also sees the ptrace stops
// that its other threads cause, and those are not ours to collect.
static bool has_news(pid_t pid, int changes)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)pid, &info, changes | WNOHANG | WNOWAIT);
    return info.si_pid && info.si_code != CLD_TRAPPED;
}

static void stop_like_program(struct launch *launch)
{
    group_monitor_watch(&launch->monitor);
    while (!signals_stop(WSTOPSIG(launch->status))) {
        relay_pending(launch); // which asks the monitor, and so ends the watch
        if (has_news(launch->pid, WEXITED | WSTOPPED | WCONTINUED))
            return;
        group_monitor_watch(&launch->monitor);
    }
    group_monitor_got(&launch->monitor, SIGCHLD); // any question ends the watch
}

static void follow_program(struct launch *launch)
{
    if (!has_news(launch->pid, WEXITED | WSTOPPED) ||
        waitpid(launch->pid, &launch->status, WNOHANG | WUNTRACED) != launch->pid)
        return;
    if (WIFSTOPPED(launch->status))
        stop_like_program(launch);
    else
        launch->pid = 0;
}

bool launch_attend(struct launch *launch)
{
    while (launch->pid) {
        relay_pending(launch);
        reap_orphans(launch);
        if (!has_news(launch->pid, WEXITED | WSTOPPED))
            return false;
        suspension_begin();
        follow_program(launch);
        suspension_end();
    }
    return true;
}

void launch_deinit(struct launch *launch)
{
    if (!launch->program)
        return;
    group_monitor_stop(&launch->monitor);
    cleanup_close(&launch->gate);
    cleanup_close(&launch->signals);
    if (launch->pid && !launch->released) {
        kill(launch->pid, SIGKILL);
        waitpid(launch->pid, NULL, 0);
    }
    launch->program = NULL;
}

void launch_exit_like(int status)
{
    if (!WIFSIGNALED(status))
        exit(WEXITSTATUS(status));
    prctl(PR_SET_DUMPABLE, 0); // a core of ours would overwrite the program's
    signals_suffer(WTERMSIG(status));
    _exit(128 + WTERMSIG(status));
}
