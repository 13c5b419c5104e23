#include "collector/perf/events/duplicate_filter.h"

#include "base/clock.h"

enum {
    // After this long in silence the thread may be a new one with the same number.
    MEMORY_MS = 3000,
    SMALLEST_PRUNED = 1024,
};

static bool is_recent(uint64_t choice, uint32_t now_ms)
{
    return (int32_t)(now_ms - (uint32_t)choice) < MEMORY_MS;
}

static void prune(struct duplicate_filter *duplicates, uint32_t now_ms)
{
    struct u64_map kept = {0};
    u64_map_each (slot, &duplicates->chosen) {
        if (is_recent(slot->count, now_ms))
            u64_map_insert(&kept, slot->key)->count = slot->count;
    }
    u64_map_clear(&duplicates->chosen);
    duplicates->chosen = kept;
    duplicates->prune_at = 2 * kept.count + SMALLEST_PRUNED;
}

bool duplicate_filter_drops(struct duplicate_filter *duplicates, struct record_stamp stamp)
{
    uint32_t now_ms = (uint32_t)(stamp.time / NS_PER_MS), id = (uint32_t)stamp.id;
    if (duplicates->chosen.count >= duplicates->prune_at)
        prune(duplicates, now_ms);
    uint64_t *choice = &u64_map_insert(&duplicates->chosen, (uint32_t)stamp.thread)->count;
    if (*choice && *choice >> 32 != id && is_recent(*choice, now_ms))
        return true;
    *choice = (uint64_t)id << 32 | now_ms;
    return false;
}
