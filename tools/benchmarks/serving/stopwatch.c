// Preloaded into a server, this times what its threads do between one system call and the next,
// which is its user time. The kernel's own figure comes from ticks, and is too coarse to compare.
//
// The totals go to the file that $STOPWATCH names, which must be large enough for them already.
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

// A request takes a few microseconds, so in a longer stretch the thread has lost its CPU, waited in
// a call that is not timed, or done periodic work.
enum {
    LONGEST_STRETCH_NS = 50000
};

static struct {
    _Atomic uint64_t nanoseconds;
    _Atomic uint64_t timed;
    _Atomic uint64_t too_long;
} *totals;

static _Thread_local uint64_t returned_at __attribute__((tls_model("initial-exec")));

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

__attribute__((constructor)) static void map_totals(void)
{
    const char *path = getenv("STOPWATCH");
    int fd = path ? open(path, O_RDWR) : -1;
    void *shared = mmap(NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        err(1, "cannot map the file that STOPWATCH names");
    close(fd);
    totals = shared;
}

static void end_stretch(void)
{
    uint64_t length = now() - returned_at;
    if (!totals)
        return;
    if (length > LONGEST_STRETCH_NS) {
        totals->too_long++;
    } else {
        totals->nanoseconds += length;
        totals->timed++;
    }
}

// The C name differs from the symbol's, so that it does not clash with libc's declaration.
#define TIMED(type, name, parameters, ...)                                                         \
    type timed_##name parameters __asm__(#name);                                                   \
    type timed_##name parameters                                                                   \
    {                                                                                              \
        static _Atomic(__typeof__(timed_##name) *) real;                                           \
        end_stretch();                                                                             \
        if (!real)                                                                                 \
            real = (__typeof__(timed_##name) *)dlsym(RTLD_NEXT, #name);                            \
        type result = real(__VA_ARGS__);                                                           \
        returned_at = now();                                                                       \
        return result;                                                                             \
    }

// These are all the calls with which either server answers a request.
TIMED(ssize_t, read, (int fd, void *data, size_t size), fd, data, size)
TIMED(ssize_t, write, (int fd, const void *data, size_t size), fd, data, size)
TIMED(ssize_t, writev, (int fd, const void *parts, int count), fd, parts, count)
TIMED(ssize_t, sendmsg, (int fd, const void *message, int flags), fd, message, flags)
TIMED(int, epoll_wait, (int fd, void *events, int count, int ms), fd, events, count, ms)
TIMED(int, epoll_ctl, (int fd, int action, int other, void *event), fd, action, other, event)
