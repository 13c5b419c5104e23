#include "aggregator/count/bounded.h"

#include "aggregator/count/memory_bound.h"

enum {
    ENTRIES_BETWEEN_CHECKS = 1 << 18,
    // Helper threads end far below the limit, so their tables never cause an input to be refused.
    THREADED_SHARE_OF_LIMIT = 16,
};

static bool has_room_for_threads(const struct bounded_aggregator *bounded)
{
    return aggregator_bytes_needed(&bounded->aggregator) < bounded->limit / THREADED_SHARE_OF_LIMIT;
}

void bounded_check(struct bounded_aggregator *bounded, size_t other_bytes)
{
    struct aggregator *aggregator = &bounded->aggregator;
    if (aggregator->tally_threads && !has_room_for_threads(bounded))
        aggregator_end_tally_threads(aggregator);
    bounded->is_too_large |= aggregator_bytes_needed(aggregator) + other_bytes > bounded->limit;
}

void bounded_note_entries(struct bounded_aggregator *bounded, size_t count)
{
    bounded->entries += count;
    if (bounded->entries < ENTRIES_BETWEEN_CHECKS)
        return;
    bounded->entries = 0;
    bounded_check(bounded, 0);
    if (bounded->spare_threads && has_room_for_threads(bounded)) {
        bounded->spare_threads--;
        aggregator_add_tally_thread(&bounded->aggregator);
    }
}
