// compare_windows BRANCHES DEPTH PAUSE_US PROGRAM [ARG...]: runs the program; stops it again and
// again, computes a window, and single-steps it through that window. Ends when that many branches
// have agreed, or the program does. Prints the totals, or the first difference.
#include "tests/support/check.h"
#include "tests/support/lookahead/foresight.h"
#include "tests/support/lookahead/stepper.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

// False once it has ended.
static bool run_for(pid_t child, useconds_t pause)
{
    int status;
    usleep(pause);
    ptrace(PTRACE_INTERRUPT, child, 0, 0);
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status) && !(status >> 16)) {
        ptrace(PTRACE_INTERRUPT, child, 0, 0);
        ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status));
    }
    return WIFSTOPPED(status);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    unsigned long wanted = strtoul(argv[1], NULL, 10), branches = 0, windows = 0, full = 0;
    struct window_limits limits = {.depth = (uint32_t)strtoul(argv[2], NULL, 10)};
    useconds_t pause = (useconds_t)strtoul(argv[3], NULL, 10);
    stepper_share_cpu();
    pid_t child = fork();
    if (!child) {
        execvp(argv[4], argv + 4);
        _exit(127);
    }
    require(ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL) == 0);
    for (; branches < wanted && run_for(child, pause); ptrace(PTRACE_CONT, child, 0, 0)) {
        struct thread_state state;
        struct system_call call;
        if (!thread_state_read_general(&state, child) ||
            (thread_state_system_call(&state, &call) && !system_call_is_over(&call)))
            continue;
        const struct foresight *foresight = foresee(child, limits);
        if (!foresight->valid)
            continue;
        bool is_full = foresight->window.end == END_FULL_DEPTH;
        uint32_t agreed;
        AUTO_FREE char *difference = foresight_check(foresight, child, is_full, &agreed);
        if (difference) {
            printf("window %lu, %s\n", windows, difference);
            return 1;
        }
        windows++, full += is_full, branches += agreed;
    }
    printf("agreed: %lu branches, %lu windows, %lu at full depth\n", branches, windows, full);
    return 0;
}
