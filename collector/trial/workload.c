#include "collector/trial/workload.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define COUNTS_VARIABLE "P2B_WORKLOAD_COUNTS"

enum {
    FUNCTION_BYTES = 512, // more than any compiler makes of one
    CALLERS = WORKLOAD_EDGES / 3,
    START_PATIENCE_MS = 10000,
};

static struct workload_counts *counts;

#define APART                                                                                      \
    __attribute__((noinline, aligned(FUNCTION_BYTES), no_sanitize("address", "undefined"))) static

// A step of a random number generator, which no compiler can fold into the next.
#define STEP(state)                                                                                \
    do {                                                                                           \
        (state) = (state) * 6364136223846793005U + 1442695040888963407U;                           \
        __asm__ volatile("" : "+r"(state));                                                        \
    } while (0)

// Their lengths differ, so that time and counts do.
#define LEAF(name, edge, steps)                                                                    \
    APART uint64_t name(uint64_t state)                                                            \
    {                                                                                              \
        counts->edges[edge]++;                                                                     \
        for (int left = (steps); left; left--)                                                     \
            STEP(state);                                                                           \
        return state;                                                                              \
    }

#define CALLER(number)                                                                             \
    LEAF(left_##number, 3 * (number) + 1, 1 + (number) % 4)                                        \
    LEAF(right_##number, 3 * (number) + 2, 2 + (number) * 7 % 16)                                  \
    APART uint64_t caller_##number(uint64_t state)                                                 \
    {                                                                                              \
        counts->edges[(size_t)3 * (number)]++;                                                     \
        STEP(state);                                                                               \
        if (state >> 60 <= (number) * 5 % 15)                                                      \
            state = left_##number(state);                                                          \
        else                                                                                       \
            state = right_##number(state);                                                         \
        STEP(state);                                                                               \
        return state;                                                                              \
    }
#define EACH_CALLER(apply)                                                                         \
    apply(0) apply(1) apply(2) apply(3) apply(4) apply(5) apply(6) apply(7) apply(8) apply(9)      \
        apply(10) apply(11) apply(12) apply(13) apply(14) apply(15)
#define NAMES(number) caller_##number, left_##number, right_##number,
EACH_CALLER(CALLER)

static uint64_t (*const FUNCTIONS[WORKLOAD_EDGES])(uint64_t) = {EACH_CALLER(NAMES)};

__attribute__((no_sanitize("address", "undefined"))) static _Noreturn void run(void)
{
    counts->displacement += (int64_t)(uintptr_t)FUNCTIONS[0];
    counts->has_started = true;
    for (uint64_t state = 1;; counts->rounds++) {
        // A product of two even draws favours the first callers.
        size_t caller = (state >> 56) * (state >> 48 & 255) * CALLERS >> 16;
        state = FUNCTIONS[3 * caller](state);
    }
}

static struct workload_counts *map_counts(int fd)
{
    void *shared = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

void workload_run_if_asked(void)
{
    const char *number = getenv(COUNTS_VARIABLE);
    if (number && (counts = map_counts((int)strtol(number, NULL, 10))))
        run();
}

int workload_edge_at(run_addr address, run_addr *entry)
{
    entry->v = address.v & -(uint64_t)FUNCTION_BYTES;
    for (int edge = 0; edge < WORKLOAD_EDGES; edge++) {
        if ((uintptr_t)FUNCTIONS[edge] == entry->v)
            return edge;
    }
    return -1;
}

struct error *workload_prepare(struct workload *workload)
{
    *workload = (struct workload){.gate = -1};
    int ends[2];
    AUTO_CLOSE int file = memfd_create("p2b-workload", 0);
    if (file < 0 || ftruncate(file, sizeof *counts) < 0 || !(workload->counts = map_counts(file)) ||
        pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(errno, "cannot set up the workload");
    workload->counts->displacement = -(int64_t)(uintptr_t)FUNCTIONS[0];
    AUTO_CLOSE int waiting = ends[0];
    workload->gate = ends[1];
    AUTO_FREE char *setting = xasprintf(COUNTS_VARIABLE "=%d", file);
    AUTO_FREE char *libraries = xasprintf("LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH") ?: "");
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(errno, "cannot start the workload");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (read(waiting, &(char){0}, 1) == 1)
            execle("/proc/self/exe", "p2b-workload", NULL, (char *[]){setting, libraries, NULL});
        _exit(1);
    }
    workload->pid = pid;
    return NULL;
}

struct error *workload_release(struct workload *workload)
{
    if (write(workload->gate, "", 1) != 1)
        return error_errno(errno, "cannot start the workload");
    for (int left = START_PATIENCE_MS; !workload->counts->has_started; left--) {
        if (!left)
            return error_new("the workload did not start; it needs /proc/self/exe");
        usleep(1000);
    }
    return NULL;
}

void workload_end(struct workload *workload)
{
    if (workload->pid) {
        kill(workload->pid, SIGKILL);
        waitpid(workload->pid, NULL, 0);
    }
    cleanup_close(&workload->gate);
    if (workload->counts)
        munmap(workload->counts, sizeof *workload->counts);
}
