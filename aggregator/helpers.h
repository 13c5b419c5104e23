// Threads that count branch stacks when one cannot keep up. The draining thread still puts events
// in order and follows the mappings, and hands over batches of stacks; it counts a batch itself if
// no helper is free. Each helper has tables of its own.
#pragma once

#include "aggregator/tally.h"

enum {
    HELPER_LIMIT = 8,
};

struct helpers;

struct helpers *helpers_create(struct tally *own);
// Starts another, unless it is at the limit or the system refuses.
void helpers_add_thread(struct helpers *helpers);
size_t helpers_count(const struct helpers *helpers);
// What their tables take, as of the last batch that each has counted.
size_t helpers_bytes(const struct helpers *helpers);

// Copies the stack. The locator's address space must not change before helpers_wait().
void helpers_submit(struct helpers *helpers, const struct locator *locator,
                    const struct sample_event *sample);
void helpers_wait(struct helpers *helpers);
// Waits, and moves all counts to where `own` puts them. No binary may go before this.
void helpers_hand_in(struct helpers *helpers);
// Hands in first.
void helpers_destroy(struct helpers *helpers);
