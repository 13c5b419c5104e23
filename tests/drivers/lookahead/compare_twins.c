// compare_twins BRANCHES PROGRAM [ARG...]: runs a deterministic program twice, in step. One is
// followed through its system calls just as p2b-record does it, sandbox and all. Its twin is
// single-stepped, and must take the same branches. Prints the totals, or the first difference.
#include "base/clock.h"
#include "collector/lookahead/follow.h"
#include "tests/support/check.h"
#include "tests/support/lookahead/stepper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    DEPTH = 3000,
    CALLS_BETWEEN_WINDOWS = 3,
};

struct twins {
    struct hold followed;
    uint32_t first_stop; // `followed.stops` when both had made no call
    pid_t stepped;
    struct stepper_tally tally;
};

// It waits in a loop until both twins are held, and a debugger's write lets it out.
static volatile long may_start;

static pid_t start(char **command)
{
    pid_t child = fork();
    if (child)
        return child;
    personality(ADDR_NO_RANDOMIZE);
    require(freopen("/dev/null", "w", stdout));
    while (!may_start) {
    }
    execvp(command[0], command);
    _exit(127);
}

static void start_twins(struct twins *twins, char **command)
{
    pid_t followed = start(command);
    twins->stepped = start(command);
    usleep(100000);
    require(hold_begin(&twins->followed, (struct task_id){followed, followed}, NULL) == 0);
    twins->first_stop = twins->followed.stops;
    require(ptrace(PTRACE_SEIZE, twins->stepped, 0, PTRACE_O_EXITKILL) == 0);
    ptrace(PTRACE_INTERRUPT, twins->stepped, 0, 0);
    waitpid(twins->stepped, NULL, 0);
    ptrace(PTRACE_POKEDATA, followed, &may_start, 1);
    ptrace(PTRACE_POKEDATA, twins->stepped, &may_start, 1);
}

static uint32_t edges_passed(const struct twins *twins)
{
    return twins->followed.stops - twins->first_stop;
}

// Brings both to the return from the same call, a little way on. False once they have ended.
static bool bring_into_step(struct twins *twins)
{
    uint32_t calls = edges_passed(twins) / 2 + CALLS_BETWEEN_WINDOWS;
    while (edges_passed(twins) < 2 * calls) {
        stepper_run_to_call(&twins->followed);
        if (twins->followed.state != HOLD_CALL_EDGE)
            return false;
    }
    for (; twins->tally.calls < calls; twins->tally.calls++) {
        for (int edge = 0; edge < 2; edge++) {
            int status;
            ptrace(PTRACE_SYSCALL, twins->stepped, 0, 0);
            require(waitpid(twins->stepped, &status, 0) > 0 && WIFSTOPPED(status));
        }
    }
    return true;
}

static bool take_window(struct twins *twins, struct sandbox *sandbox, struct capture *capture)
{
    struct thread_state state;
    capture->task = twins->followed.task;
    capture->is_young = true; // so that it stays held
    twins->followed.call_patience_ns = NS_PER_SECOND;
    return thread_state_read_general(&state, capture->task.thread) &&
           !follow_prepare(sandbox, capture, &twins->followed) &&
           !follow_thread(sandbox, capture, &twins->followed, &state,
                          (struct window_limits){.depth = DEPTH}) &&
           !follow_verify(sandbox, capture, &twins->followed);
}

// The twins see different times, so the comparison ends at a read of the clock.
static bool agrees(struct twins *twins, const struct piece *piece, unsigned long *compared)
{
    twins->tally.spoilt = 0;
    for (size_t i = piece->branches.count; i--; ++*compared) {
        struct branch ours = piece->branches.items[i], real = {0};
        bool stepped = stepper_next_branch(twins->stepped, &real, &twins->tally);
        if (twins->tally.spoilt)
            break;
        if (stepped && real.from.v == ours.from.v && real.to.v == ours.to.v)
            continue;
        printf("after call %" PRIu64 ": foresaw %" PRIx64 " to %" PRIx64 ", but it took %" PRIx64
               " to %" PRIx64 "\n",
               twins->tally.calls, ours.from.v, ours.to.v, real.from.v, real.to.v);
        return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    stepper_share_cpu();
    struct sandbox sandbox = {0};
    require(!sandbox_start(&sandbox));
    struct twins twins = {0};
    start_twins(&twins, argv + 2);
    unsigned long wanted = strtoul(argv[1], NULL, 10), branches = 0, windows = 0, calls = 0;
    bool agreed = true;
    while (agreed && branches < wanted && bring_into_step(&twins)) {
        AUTO(capture_deinit) struct capture capture = {0};
        if (!take_window(&twins, &sandbox, &capture))
            continue;
        if (capture.pieces.count > 1)
            puts("the thread made another call than was foreseen");
        uint64_t calls_before = twins.tally.calls;
        agreed = capture.pieces.count == 1 && agrees(&twins, capture.pieces.items, &branches);
        windows++, calls += twins.tally.calls - calls_before;
    }
    kill(twins.followed.task.process, SIGKILL);
    sandbox_stop(&sandbox);
    if (agreed)
        printf("agreed: %lu branches, %lu windows, %lu system calls\n", branches, windows, calls);
    return !agreed;
}
