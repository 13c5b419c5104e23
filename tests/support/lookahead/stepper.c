#include "tests/support/lookahead/stepper.h"

#include "tests/support/lookahead/machine.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

void stepper_share_cpu(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
}

bool stepper_next_branch(pid_t thread, struct branch *branch, struct stepper_tally *tally)
{
    for (uint64_t from = machine_next_instruction(thread), to;; from = to) {
        int status;
        if (ptrace(PTRACE_SINGLESTEP, thread, 0, 0) < 0 ||
            waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status) ||
            WSTOPSIG(status) != SIGTRAP)
            return false;
        to = machine_next_instruction(thread);
        if (machine_was_taken(thread, from, to, tally)) {
            *branch = (struct branch){{from}, {to}, 0};
            return true;
        }
    }
}
