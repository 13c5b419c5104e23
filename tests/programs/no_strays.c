// Each case has its own use for the signals that a timer could raise, and checks that none comes.
#include "torture.h"

#include <signal.h>

static volatile sig_atomic_t handled;

static void handle(int number)
{
    handled = number;
}

static void stay_busy(void)
{
    while (time_left())
        work(10000);
}

// A timer may fire just after a thread has begun to block its signal, which nothing can prevent. So
// these cases must be started with all signals blocked.
static sigset_t all_blocked(void)
{
    sigset_t all;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &all) == 0 && sigismember(&all, SIGURG));
    return all;
}

static void handles_one(void)
{
    signal(SIGURG, handle);
    stay_busy();
    CHECK(!handled);
}

static void handles_both(void)
{
    signal(SIGWINCH, handle);
    handles_one();
}

static void blocks_all(void)
{
    sigset_t pending = all_blocked();
    stay_busy();
    CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
}

// While it waits, /proc shows the signals as unblocked.
static void waits_for_all(void)
{
    sigset_t all = all_blocked();
    while (time_left()) {
        work(200000);
        CHECK(sigtimedwait(&all, NULL, &(struct timespec){.tv_nsec = 200000}) < 0 &&
              errno == EAGAIN);
    }
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"handles_one", handles_one},
        {"handles_both", handles_both},
        {"blocks_all", blocks_all},
        {"waits_for_all", waits_for_all},
        {0},
    };
    return run_named(cases, argc, argv);
}
