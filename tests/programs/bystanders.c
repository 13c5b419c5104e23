// Threads that wait while they, or others of their process, are traced. A child's SIGCHLD is then
// queued though it is ignored.
#include "hardships.h"

#include <poll.h>

enum {
    TIMEOUT_MS = 60,
};

static void end_child_in(unsigned milliseconds)
{
    if (!fork()) {
        usleep(milliseconds * 1000);
        _exit(0);
    }
}

static void work_for(long milliseconds, bool makes_calls)
{
    for (long end = now_ms() + milliseconds; now_ms() < end;) {
        work(2000);
        if (makes_calls)
            getppid();
    }
}

static void *sleep_on(void *argument)
{
    while (poll(NULL, 0, 1000) == 0) {
    }
    return argument;
}

static void filtered_sleeper(void)
{
    struct sock_filter code[] = {LOAD(offsetof(struct seccomp_data, nr)),
                                 SKIP_UNLESS(SYS_restart_syscall, 1),
                                 VERDICT(SECCOMP_RET_KILL_PROCESS), VERDICT(SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0);
    start_thread(sleep_on, NULL);
    while (time_left()) {
        end_child_in(3);
        work_for(8, false);
        wait(NULL);
        work_for(8, false);
    }
}

// Prints how many of its waits took far too long, and how many there were.
static void late_signal(void)
{
    int late = 0, waits = 0;
    for (; time_left(); waits++) {
        end_child_in(TIMEOUT_MS - 5);
        work_for(3, true);
        long began = now_ms();
        CHECK(poll(NULL, 0, TIMEOUT_MS) == 0 && now_ms() - began >= TIMEOUT_MS);
        late += now_ms() - began > TIMEOUT_MS * 3 / 2;
        wait(NULL);
    }
    printf("%d %d\n", late, waits);
}

static void *serve_seldom(void *argument)
{
    while (time_left()) {
        work(100000);
        usleep((useconds_t)(50000 + random() % 50000));
    }
    return argument;
}

static void slow_pool(void)
{
    for (int i = 0; i < 10; i++)
        start_thread(serve_seldom, NULL);
    serve_seldom(NULL);
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"filtered_sleeper", filtered_sleeper},
        {"late_signal", late_signal},
        {"slow_pool", slow_pool},
        {0},
    };
    return run_named(cases, argc, argv);
}
