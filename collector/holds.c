#include "collector/holds.h"

#include <pthread.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void holds_open(void)
{
    pthread_rwlock_rdlock(&lock);
}

void holds_close(void)
{
    pthread_rwlock_unlock(&lock);
}

bool holds_exclude(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_rwlock_timedwrlock(&lock, &deadline) == 0;
}

void holds_allow(void)
{
    pthread_rwlock_unlock(&lock);
}
