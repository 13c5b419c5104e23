// harass interrupt|follow PROGRAM...: holds the program's first thread again and again, whatever it
// is doing, and mends its calls. With "follow", each hold also goes on through a few calls. Prints
// how the mendings went, and exits as the program did.
#include "base/clock.h"
#include "collector/lookahead/mending/mend.h"
#include "tests/support/check.h"
#include "tests/support/lookahead/stepper.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    LONGEST_PAUSE_NS = 200 * 1000,
    MOST_CALLS_FOLLOWED = 8,
};

static enum mending mend(struct hold *hold, uint64_t entered_at)
{
    struct thread_state state;
    struct system_call call;
    if (hold->state == HOLD_LOST || !thread_state_read_general(&state, hold->task.thread) ||
        !thread_state_system_call(&state, &call))
        return MENDING_NEEDLESS;
    call.entered_at = entered_at;
    return call_mend(hold, &state, &call);
}

static enum mending follow(struct hold *hold, uint64_t calls)
{
    enum mending mending = mend(hold, 0);
    while (!mending && calls && hold->state != HOLD_LOST && hold->state != HOLD_GROUP_STOP) {
        stepper_run_to_call(hold);
        uint64_t entered_at = 0;
        if (hold->state == HOLD_CALL_EDGE) {
            entered_at = monotonic_ns();
            stepper_run_to_call(hold);
            calls--;
        }
        mending = mend(hold, entered_at);
    }
    return mending;
}

static bool has_ended(struct task_id task)
{
    struct task_status status;
    return !task_read_status(task, &status) || task_has_ended(&status);
}

int main(int argc, char **argv)
{
    pid_t child;
    require(argc > 2 && posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) == 0);
    signal(SIGPIPE, SIG_IGN);
    bool follows = strcmp(argv[1], "follow") == 0;
    unsigned long counts[MENDING_ABANDONED + 1] = {0};
    uint64_t seed = 1;
    for (struct task_id task = {child, child}; !has_ended(task);) {
        struct hold hold;
        if (hold_begin(&hold, task, NULL) == 0) {
            counts[follow(&hold, follows ? random_below(&seed, MOST_CALLS_FOLLOWED + 1) : 0)]++;
            hold_end(&hold);
        }
        nanosleep(&(struct timespec){.tv_nsec = (long)random_below(&seed, LONGEST_PAUSE_NS)}, NULL);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    printf("{\"needless\": %lu, \"done\": %lu, \"cut_short\": %lu}\n", counts[MENDING_NEEDLESS],
           counts[MENDING_DONE], counts[MENDING_FAILED] + counts[MENDING_ABANDONED]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
