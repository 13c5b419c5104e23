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

// Joining them would not do, as that returns before the kernel has let go of what they traced.
static void await_ending_threads(uint64_t deadline)
{
    for (size_t i = 0; i < ENDING_SLOTS; i++) {
        pid_t thread = atomic_exchange(&ending[i], 0);
        while (thread && tgkill(getpid(), thread, 0) == 0 && monotonic_ns() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

bool suspension_begin(void)
{
    uint64_t deadline = monotonic_ns() + NS_PER_SECOND;
    struct timespec until = timespec_of(deadline);
    is_wanted = true;
    bool has_lock = pthread_rwlock_clockwrlock(&lock, CLOCK_MONOTONIC, &until) == 0;
    is_wanted = false;
    await_ending_threads(deadline);
    return has_lock;
}

void suspension_end(void)
{
    pthread_rwlock_unlock(&lock);
}
