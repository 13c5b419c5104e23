// Turns events into a raw profile. Per sample it only counts: no symbols, and no allocation beyond
// the growth of its tables. Only call chains need decoding, once for each address.
#pragma once

#include "aggregator/count/context_replay.h"
#include "aggregator/count/frozen.h"
#include "aggregator/count/mappings/processes.h"
#include "aggregator/count/tally_threads.h"

struct aggregator {
    struct profile *profile;
    struct processes processes;
    bool kernel;                  // count kernel code and drop user code, not the reverse
    uint64_t samples[FATE_COUNT]; // since the last flush, like the tally's totals
    uint64_t samples_seen, branches_seen, frozen_stacks; // likewise
    size_t depth;                                        // of the deepest stack so far
    struct frozen_watch frozen_watch;
    struct tally tally;
    struct tally_threads *tally_threads; // NULL until one is added
    struct replay replay;
};

// For `live`, see struct mapped_files.
void aggregator_init(struct aggregator *aggregator, struct profile *profile, bool live);
struct event_sink aggregator_sink(struct aggregator *aggregator);

// Starts another thread to count branch stacks. Its counts reach the profile only when gathered.
void aggregator_add_tally_thread(struct aggregator *aggregator);
void aggregator_gather(struct aggregator *aggregator);
// Gathers their counts first.
void aggregator_end_tally_threads(struct aggregator *aggregator);

// Gathers, and moves the totals into the profile's counters, as KIND.seen, KIND.used and
// KIND.dropped.REASON.
void aggregator_flush(struct aggregator *aggregator);
// Flushes, and frees all but the profile.
void aggregator_finish(struct aggregator *aggregator);
