#include "collector/lookahead/arch/faults.h"

#include <stddef.h>

bool faults_catch(void (*handler)(int number, siginfo_t *info, void *context))
{
    static char signal_stack[256 << 10];
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        sigaddset(&set, faults[i]);
        sigaction(faults[i], &action, NULL);
    }
    return sigaltstack(&stack, NULL) == 0 && sigprocmask(SIG_UNBLOCK, &set, NULL) == 0;
}
