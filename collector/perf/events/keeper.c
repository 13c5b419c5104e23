#include "collector/perf/events/keeper.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

struct keeper {
    pthread_t thread;
    pthread_barrier_t meeting;
    int code;
};

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    // Kernels before 5.9 lack close_range, and containers may deny unshare.
    bool has_own_table =
        close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) == 0 || unshare(CLONE_FILES) == 0;
    keeper->code = has_own_table ? 0 : errno;
    pthread_barrier_wait(&keeper->meeting);
    pthread_barrier_wait(&keeper->meeting);
    // Thread exit would close the descriptors too, but only after pthread_join() has returned.
    if (has_own_table)
        close_range(0, ~0U, 0);
    return NULL;
}

struct error *keeper_take(descriptor_list *descriptors, struct keeper **result)
{
    struct keeper *keeper = xcalloc(1, sizeof *keeper);
    pthread_barrier_init(&keeper->meeting, NULL, 2);
    int code = pthread_create(&keeper->thread, NULL, keep, keeper);
    if (code) {
        free(keeper);
    } else {
        pthread_barrier_wait(&keeper->meeting);
        if ((code = keeper->code))
            keeper_end(keeper);
    }
    if (code)
        return error_errno(code, "cannot get more file descriptors");
    while (descriptors->count)
        close(descriptors->items[--descriptors->count]);
    *result = keeper;
    return NULL;
}

void keeper_end(struct keeper *keeper)
{
    pthread_barrier_wait(&keeper->meeting);
    pthread_join(keeper->thread, NULL);
    pthread_barrier_destroy(&keeper->meeting);
    free(keeper);
}
