#include "collector/process/suspension.h"

#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    ENDING_SLOTS = 256, // far more than can be ending at once
    NAP_NS = 200 * 1000,
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_bool is_wanted;
static bool has_lock; // between suspension_begin() and suspension_end()
static _Atomic pid_t ending[ENDING_SLOTS];

void suspension_defer(void)
{
    pthread_rwlock_rdlock(&lock);
}

void suspension_permit(void)
{
    pthread_rwlock_unlock(&lock);
}

void suspension_permit_once_gone(void)
{
    static atomic_uint next;
    ending[next++ % ENDING_SLOTS] = gettid();
    suspension_permit();
}

bool suspension_is_wanted(void)
{
    return is_wanted;
}

// pthread_join() is not enough: it returns before the kernel has detached the thread's tracees.
static void await_ending_threads(uint64_t deadline)
{
    for (size_t i = 0; i < ENDING_SLOTS; i++) {
        pid_t thread = atomic_exchange(&ending[i], 0);
        while (thread && tgkill(getpid(), thread, 0) == 0 && monotonic_ns() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

void suspension_begin(void)
{
    uint64_t deadline = monotonic_ns() + NS_PER_SECOND;
    struct timespec until = timespec_of(deadline);
    is_wanted = true;
    has_lock = pthread_rwlock_clockwrlock(&lock, CLOCK_MONOTONIC, &until) == 0;
    is_wanted = false;
    await_ending_threads(deadline);
}

void suspension_end(void)
{
    if (has_lock)
        pthread_rwlock_unlock(&lock);
}
