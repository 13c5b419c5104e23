#include "collector/suspension.h"

#include <pthread.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void suspension_defer(void)
{
    pthread_rwlock_rdlock(&lock);
}

void suspension_permit(void)
{
    pthread_rwlock_unlock(&lock);
}

bool suspension_begin(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_rwlock_timedwrlock(&lock, &deadline) == 0;
}

void suspension_end(void)
{
    pthread_rwlock_unlock(&lock);
}
