// Threads that count branch stacks when one cannot keep up. The draining thread still puts events
// in order and follows the mappings, and hands over batches of stacks; it counts a batch itself if
// no helper is free. Each helper has tables of its own.
#pragma once

#include "aggregator/count/tally.h"

enum {
    TALLY_THREAD_LIMIT = 8,
};

struct tally_threads;

struct tally_threads *tally_threads_create(struct tally *own);
// Starts another, unless it is at the limit or the system refuses.
void tally_threads_add(struct tally_threads *pool);
size_t tally_threads_count(const struct tally_threads *pool);
// What their tables take, as of the last batch that each has counted.
size_t tally_threads_bytes(const struct tally_threads *pool);

// Copies the stack. The locator's address space must not change before tally_threads_wait().
void tally_threads_submit(struct tally_threads *pool, const struct locator *locator,
                          const struct sample_event *sample);
// Returns once all submitted stacks are counted. `pool` may be NULL.
void tally_threads_wait(struct tally_threads *pool);
// Waits, and moves the helpers' counts into the binaries. Call it before freeing any binary.
void tally_threads_hand_in(struct tally_threads *pool);
// Hands in first.
void tally_threads_destroy(struct tally_threads *pool);
