// Counts an input of any length within a limit on memory, with more threads while there is room.
#pragma once

#include "aggregator/count/aggregator.h"

struct bounded_aggregator {
    struct aggregator aggregator;
    size_t limit;         // in bytes
    size_t spare_threads; // how many more may be started
    size_t entries;       // branch stack entries since the last memory check
    bool is_too_large;
};

// Sets `is_too_large` if the counts and `other_bytes` together have passed the limit.
void bounded_check(struct bounded_aggregator *bounded, size_t other_bytes);
// Call after each branch stack, with its length.
void bounded_note_entries(struct bounded_aggregator *bounded, size_t count);
