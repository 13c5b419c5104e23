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

static sigset_t block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    // A timer that was set just before may still fire, which nothing can prevent.
    for (long end = now_ms() + 20; now_ms() < end;)
        work(10000);
    sigtimedwait(&all, NULL, &(struct timespec){0});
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
    sigset_t pending = block_all();
    stay_busy();
    CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
}

// While it waits, /proc shows the signals as unblocked.
static void waits_for_all(void)
{
    sigset_t all = block_all();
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
