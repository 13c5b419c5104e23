// count_instructions WINDOWS PROGRAM [ARG...]: single-steps the engine as it computes windows of
// the program, once its caches are warm. Prints its instructions in user mode, and the branches.
#include "tests/support/check.h"
#include "tests/support/lookahead/foresight.h"
#include "tests/support/lookahead/stepper.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    WARMING_WINDOWS = 100,
    DEPTH = 1000,
    PAUSE_US = 3000,
};

static void mark(void)
{
    raise(SIGUSR1);
}

static _Noreturn void compute(unsigned long windows, char **command, unsigned long *branches)
{
    pid_t program = fork();
    if (!program) {
        execvp(command[0], command);
        _exit(127);
    }
    usleep(100 * PAUSE_US);
    require(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 &&
            ptrace(PTRACE_SEIZE, program, 0, PTRACE_O_EXITKILL) == 0);
    for (unsigned long turn = 0; turn < WARMING_WINDOWS + windows; turn++) {
        usleep(PAUSE_US);
        require(ptrace(PTRACE_INTERRUPT, program, 0, 0) == 0 && waitpid(program, NULL, 0) > 0);
        foresight_around_run = turn < WARMING_WINDOWS ? NULL : mark;
        uint32_t count = foresee(program, (struct window_limits){.depth = DEPTH})->window.count;
        *branches += foresight_around_run ? count : 0;
        ptrace(PTRACE_CONT, program, 0, 0);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    require(argc > 2);
    unsigned long *branches =
        mmap(NULL, sizeof *branches, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(branches != MAP_FAILED);
    stepper_share_cpu();
    pid_t engine = fork();
    if (!engine)
        compute(strtoul(argv[1], NULL, 10), argv + 2, branches);
    unsigned long instructions = 0;
    int status;
    for (bool steps = false; waitpid(engine, &status, 0) == engine && WIFSTOPPED(status);) {
        steps ^= WSTOPSIG(status) == SIGUSR1;
        instructions += WSTOPSIG(status) == SIGTRAP;
        ptrace(steps ? PTRACE_SINGLESTEP : PTRACE_CONT, engine, 0, 0);
    }
    printf("%lu instructions, %lu branches\n", instructions, *branches);
    return status != 0;
}
