// Guesses which data pages the thread has in its caches: those that recent windows touched too.
#pragma once

#include "collector/lookahead/window/effort.h"

#include <stdbool.h>

enum {
    WARMTH_SLOTS = 4 * WARM_PAGES,
};

struct warmth {
    int64_t cold_effort;
    uint32_t touches;
    struct {
        uint32_t tag, touched_at;
    } slots[WARMTH_SLOTS];
};

// For one that is all zeros. Times this machine's memory against its cache, in under a millisecond.
void warmth_init(struct warmth *warmth);

// The effort of a window's first touch of the page that has this hash.
static inline int64_t warmth_touch(struct warmth *warmth, uint64_t hash)
{
    __auto_type slot = &warmth->slots[hash % WARMTH_SLOTS];
    uint32_t tag = (uint32_t)(hash >> 32);
    bool warm = slot->tag == tag && warmth->touches - slot->touched_at < WARM_PAGES;
    slot->tag = tag;
    slot->touched_at = ++warmth->touches;
    return warm ? EFFORT_PER_DATA_PAGE : warmth->cold_effort;
}
