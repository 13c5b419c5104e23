// Turns events into a raw profile. Per sample it only counts: no symbols, no decoding, and no
// allocation beyond the growth of its tables.
#pragma once

#include "aggregator/mapped_files.h"

struct aggregator {
    struct profile *profile;
    struct mapped_files files;
    struct u64_map processes; // by pid
    uint64_t samples[FATE_COUNT], branches[FATE_COUNT], ranges[FATE_COUNT];
};

// For `live`, see struct mapped_files.
void aggregator_init(struct aggregator *aggregator, struct profile *profile, bool live);
struct event_sink aggregator_sink(struct aggregator *aggregator);

// Moves the totals into the profile's counters, as KIND.seen, KIND.used and KIND.dropped.REASON,
// and frees the rest.
void aggregator_finish(struct aggregator *aggregator);
