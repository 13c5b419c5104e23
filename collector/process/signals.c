#include "collector/process/signals.h"

#include "base/memory.h"
#include "collector/process/suspension.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>

struct error *signals_open(int *fd)
{
    static const int answered[] = {SIGINT,  SIGTERM, SIGQUIT, SIGUSR1, SIGTSTP,
                                   SIGCONT, SIGTTOU, SIGPIPE, SIGXFSZ};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(answered); i++)
        sigaddset(&set, answered[i]);
    // nohup ignores SIGHUP, and blocking an ignored signal would deliver it to the signalfd.
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    *fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return *fd < 0 ? error_errno(errno, "cannot prepare for signals") : NULL;
}

struct signal_requests signals_attend(int fd)
{
    struct signal_requests requests = {0};
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == sizeof info) {
        int signal = (int)info.ssi_signo;
        requests.end |=
            signal == SIGINT || signal == SIGTERM || signal == SIGQUIT || signal == SIGHUP;
        requests.snapshot |= signal == SIGUSR1;
        if (signal != SIGTSTP)
            continue;
        suspension_begin();
        signals_stop(signal);
        suspension_end();
    }
    return requests;
}

void signals_suffer(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

bool signals_stop(int signal)
{
    sigset_t pending;
    sigpending(&pending);
    if (sigismember(&pending, SIGCONT))
        return false;
    signals_suffer(signal);
    return true;
}
