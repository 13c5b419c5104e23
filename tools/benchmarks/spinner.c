// spinner THREADS SECONDS: computes, and notices each time that it is kept from doing so.
//
// The first line of output has, in seconds, the time spent computing, the CPU time, the idle time
// of the CPUs that it may use, and the wall time. The first thread's gaps follow, in microseconds.
// No figure counts work done, so none depends on the machine's speed, which drifts.
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_THREADS = 256,
    MOST_GAPS = 1 << 20,
    KEYS = 64,               // sorting them takes a few microseconds
    SHORTEST_GAP_NS = 25000, // a stretch that long was interrupted
};

struct worker {
    pthread_t thread;
    uint64_t computing_ns;
};

static struct worker workers[MOST_THREADS];
static uint64_t deadline;
static uint32_t gaps_us[MOST_GAPS];
static size_t gap_count;

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int compare_keys(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

// A bare loop around the clock would give look-ahead nothing like a program's branches and calls.
static uint32_t compute(uint32_t seed)
{
    uint32_t keys[KEYS];
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = seed = seed * 1664525 + 1013904223;
    qsort(keys, KEYS, sizeof *keys, compare_keys);
    return seed + keys[KEYS / 2];
}

static void *spin(void *argument)
{
    struct worker *worker = argument;
    uint64_t computing_ns = 0;
    uint32_t seed = 1;
    for (uint64_t before = now(CLOCK_MONOTONIC), after; before < deadline; before = after) {
        seed = compute(seed);
        after = now(CLOCK_MONOTONIC);
        if (after - before < SHORTEST_GAP_NS)
            computing_ns += after - before;
        else if (worker == workers && gap_count < MOST_GAPS)
            gaps_us[gap_count++] = (uint32_t)((after - before) / 1000);
    }
    worker->computing_ns = computing_ns;
    return NULL;
}

// The fourth and fifth figures of a CPU's line are its idle time and its wait for disks.
static double idle_seconds(void)
{
    cpu_set_t allowed;
    FILE *stat = fopen("/proc/stat", "re");
    if (!stat || sched_getaffinity(0, sizeof allowed, &allowed))
        err(1, "cannot find the idle time of this process's CPUs");
    uint64_t ticks = 0;
    char line[512];
    while (fgets(line, sizeof line, stat) && strncmp(line, "cpu", 3) == 0) {
        char *field = line + 3;
        if (*field == ' ')
            continue;
        size_t cpu = strtoul(field, &field, 10);
        for (int column = 1; column <= 5; column++) {
            uint64_t value = strtoull(field, &field, 10);
            if (column >= 4 && CPU_ISSET(cpu, &allowed))
                ticks += value;
        }
    }
    fclose(stat);
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

int main(int argc, char **argv)
{
    long threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    double seconds = argc == 3 ? strtod(argv[2], NULL) : 0;
    if (threads < 1 || threads > MOST_THREADS || seconds <= 0)
        errx(2, "usage: spinner THREADS SECONDS, with at most %d threads", MOST_THREADS);

    double idle_before = idle_seconds();
    uint64_t start = now(CLOCK_MONOTONIC), cpu_before = now(CLOCK_PROCESS_CPUTIME_ID);
    deadline = start + (uint64_t)(seconds * 1e9);
    for (long i = 1; i < threads; i++) {
        if (pthread_create(&workers[i].thread, NULL, spin, &workers[i]))
            errx(1, "cannot start thread %ld", i + 1);
    }
    spin(workers);
    uint64_t computing_ns = workers[0].computing_ns;
    for (long i = 1; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        computing_ns += workers[i].computing_ns;
    }
    double cpu = (double)(now(CLOCK_PROCESS_CPUTIME_ID) - cpu_before) / 1e9;
    double wall = (double)(now(CLOCK_MONOTONIC) - start) / 1e9;
    printf("%f %f %f %f\n", (double)computing_ns / 1e9, cpu, idle_seconds() - idle_before, wall);
    for (size_t i = 0; i < gap_count; i++)
        printf("%u\n", gaps_us[i]);
}
