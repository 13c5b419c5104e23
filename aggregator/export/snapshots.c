#include "aggregator/export/snapshots.h"

#include <malloc.h>

static void *write_copy(void *argument)
{
    struct snapshots *snapshots = argument;
    result_list results = {0};
    snapshots->error = publish(snapshots->publication, &snapshots->run, &snapshots->copy, &results);
    result_list_free(&results);
    profile_clear(&snapshots->copy);
    // The symbols of a large binary would otherwise stay in our resident size.
    malloc_trim(0);
    snapshots->done = true;
    return NULL;
}

void snapshots_begin(struct snapshots *snapshots, const struct run_description *run,
                     struct worth worth)
{
    snapshots->run = *run;
    snapshots->done = false;
    snapshots->writing = true;
    profile_add_copy(&snapshots->copy, snapshots->live);
    profile_set_worth(&snapshots->copy, worth);
    if (snapshots->publication->options->append) {
        profile_add_copy(&snapshots->taken, snapshots->live);
        profile_reset_counts(snapshots->live);
    }
    if (pthread_create(&snapshots->thread, NULL, write_copy, snapshots) != 0) {
        snapshots->thread = pthread_self();
        write_copy(snapshots);
    }
}

struct error *snapshots_collect(struct snapshots *snapshots)
{
    if (!snapshots->writing)
        return NULL;
    if (!pthread_equal(snapshots->thread, pthread_self()))
        pthread_join(snapshots->thread, NULL);
    snapshots->writing = false;
    if (snapshots->publication->outcome != PUBLISH_STORED)
        profile_absorb(snapshots->live, &snapshots->taken);
    profile_clear(&snapshots->taken);
    return TAKE(snapshots->error);
}
