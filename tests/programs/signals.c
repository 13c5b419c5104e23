// Says "ready" and its pid, then names each signal that it gets, until SIGUSR2.
#include "spin.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

SPINNER(warm_up)

int main(void)
{
    sigset_t set;
    sigemptyset(&set);
    const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGRTMIN};
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
        sigaddset(&set, caught[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    warm_up(50);
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    for (int signal; (signal = sigwaitinfo(&set, NULL)) != SIGUSR2;) {
        if (signal > 0)
            dprintf(STDOUT_FILENO, "signal %d\n", signal);
    }
    return 0;
}
