// Publishes a profile while it is still growing. A thread writes a copy, so counting never pauses.
#pragma once

#include "aggregator/export/publish.h"

#include <pthread.h>
#include <stdatomic.h>

// Set the first two fields and zero the rest.
struct snapshots {
    struct publication *publication; // belongs to the thread while `writing` is set
    struct profile *live;

    bool writing;
    atomic_bool done;
    pthread_t thread;
    struct run_description run;
    struct profile copy;
    // When appending, the counts leave `live`, or they would be added again. They go back if they
    // could not be stored.
    struct profile taken;
    struct error *error;
};

// Starts a snapshot; none may be in progress. The strings of `run` must last until it is collected.
// `worth` is that of the live counts.
void snapshots_begin(struct snapshots *snapshots, const struct run_description *run,
                     struct worth worth);

static inline bool snapshots_ready(const struct snapshots *snapshots)
{
    return snapshots->writing && snapshots->done;
}

// Waits for the snapshot in progress, if any, and returns its error.
MUST_USE struct error *snapshots_collect(struct snapshots *snapshots);
