// Two loops, `one` and `other`, run in circumstances that could give either too much weight. Each
// takes one branch a turn. Prints how many turns each really made.
#include "torture.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    MICROSECOND = 1000, // turns, about
    MILLISECOND = 1000 * MICROSECOND,
    LINE_WORDS = 8,
};

// Shared with children, and on separate cache lines.
static struct {
    _Alignas(64) atomic_long count;
} *turns;

#define LOOP(name, index)                                                                          \
    APART __attribute__((aligned(64))) void name(long count)                                       \
    {                                                                                              \
        unsigned long value = 3;                                                                   \
        for (long left = count; left; left--) {                                                    \
            value *= value;                                                                        \
            __asm__ volatile("" : "+r"(value));                                                    \
        }                                                                                          \
        turns[index].count += count;                                                               \
    }

LOOP(one, 0)
LOOP(other, 1)

#define WALK(name, index)                                                                          \
    APART __attribute__((aligned(64))) void **name(void **at, long count)                          \
    {                                                                                              \
        for (long left = count; left; left--)                                                      \
            at = (void **)*at;                                                                     \
        turns[index].count += count;                                                               \
        return at;                                                                                 \
    }

WALK(one_walk, 0)
WALK(other_walk, 1)

static void *keep_other_busy(void *argument)
{
    while (time_left())
        other(MILLISECOND);
    return argument;
}

static void only_other(void)
{
    keep_other_busy(NULL);
}

static void *keep_one_busy(void *argument)
{
    while (time_left())
        one(MILLISECOND);
    return argument;
}

static void only_one(void)
{
    keep_one_busy(NULL);
}

// Runs `first_half` for half the time.
static void in_phases(void (*first_half)(void), void (*second_half)(void))
{
    long end = deadline;
    deadline -= (end - now_ms()) / 2;
    first_half();
    deadline = end;
    second_half();
}

static void one_on_all_cpus(void)
{
    for (int i = 0; i < 4; i++) {
        if (!fork()) {
            only_one();
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

static void crowd_then_alone(void)
{
    in_phases(one_on_all_cpus, only_other);
}

static void *sleep_on(void *argument)
{
    pause();
    return argument;
}

static void other_among_sleepers(void)
{
    for (int i = 0; i < 2000; i++)
        start_thread(sleep_on, NULL);
    only_other();
}

static void idle_threads(void)
{
    in_phases(only_one, other_among_sleepers);
}

static void *one_in_bursts(void *argument)
{
    for (; time_left(); usleep(2000))
        one(200L * MICROSECOND);
    return argument;
}

static void bursts(void)
{
    for (int i = 0; i < 4; i++)
        start_thread(one_in_bursts, NULL);
    only_other();
}

// A pool of workers with little to do: each request is about as long as a window.
static void *serve_seldom(void *argument)
{
    for (usleep((useconds_t)(random() % 70000)); time_left(); usleep(70000)) {
        one(20L * MICROSECOND);
        other(20L * MICROSECOND);
    }
    return argument;
}

static void long_waits(void)
{
    for (int i = 0; i < 100; i++)
        start_thread(serve_seldom, NULL);
    serve_seldom(NULL);
}

static void masked_stretches(void)
{
    sigset_t all, usual;
    sigfillset(&all);
    while (time_left()) {
        other(MILLISECOND);
        sigprocmask(SIG_BLOCK, &all, &usual);
        one(MILLISECOND);
        sigprocmask(SIG_SETMASK, &usual, NULL);
    }
}

static void short_processes(void)
{
    if (!fork()) {
        only_other();
        _exit(0);
    }
    while (time_left()) {
        pid_t child = fork();
        if (!child) {
            one(5L * MILLISECOND);
            _exit(0);
        }
        expect_exit(child, 0);
    }
    wait(NULL);
}

// `one` is cut up by `interruption`, and `other` is not.
static void interrupted_by(void (*interruption)(void), long length)
{
    while (time_left()) {
        for (long done = 0; done < MILLISECOND; done += length) {
            one(length);
            interruption();
        }
        other(MILLISECOND);
    }
}

static void make_quick_call(void)
{
    getppid();
}

static void quick_calls(void)
{
    interrupted_by(make_quick_call, 2L * MICROSECOND);
}

static int zeros;

static void make_slow_call(void)
{
    static char buffer[2 << 20];
    CHECK(read(zeros, buffer, sizeof buffer) == sizeof buffer);
}

static void slow_calls(void)
{
    zeros = open("/dev/zero", O_RDONLY);
    interrupted_by(make_slow_call, 50L * MICROSECOND);
}

APART void time_went_back(void)
{
    work(10);
}

static void read_clock(void)
{
    static long last;
    long now = now_ms();
    if (now < last)
        time_went_back();
    last = now;
}

static void clock_reads(void)
{
    interrupted_by(read_clock, MICROSECOND);
}

// A server's loop, in which one half of a request comes before a clock read and one after.
static void requests(void)
{
    while (time_left()) {
        getppid();
        one(100);
        now_ms();
        other(100);
    }
}

// One cycle through all the lines, in an order that no prefetcher follows.
static void **make_ring(size_t lines)
{
    void **ring = (void **)malloc(lines * LINE_WORDS * sizeof *ring);
    for (size_t line = 0; line < lines; line++)
        ring[line * LINE_WORDS] = (void *)&ring[(line * 1664525 + 1013904223) % lines * LINE_WORDS];
    return ring;
}

static void cache_misses(void)
{
    long started = now_ms();
    void **far = make_ring(1 << 22), **near = make_ring(1 << 6);
    for (deadline += now_ms() - started; time_left();) {
        far = one_walk(far, 5000);
        near = other_walk(near, 150000);
    }
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"only_one", only_one},
        {"only_other", only_other},
        {"crowd_then_alone", crowd_then_alone},
        {"idle_threads", idle_threads},
        {"bursts", bursts},
        {"long_waits", long_waits},
        {"masked_stretches", masked_stretches},
        {"short_processes", short_processes},
        {"quick_calls", quick_calls},
        {"slow_calls", slow_calls},
        {"clock_reads", clock_reads},
        {"requests", requests},
        {"cache_misses", cache_misses},
        {0},
    };
    turns = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    run_named(cases, argc, argv);
    printf("%ld %ld\n", (long)turns[0].count, (long)turns[1].count);
    return 0;
}
