#include "collector/perf/events/ring_set.h"

enum {
    CACHE_LINE = 64,
    STAMP_REACH = 128, // covers the time of a sample, however it is aligned
};

// The members that have a record waiting, earliest first.
struct heap {
    struct ring_member **members;
    size_t count;
};

static bool comes_before(const struct ring_member *a, const struct ring_member *b)
{
    return a->stamp.time != b->stamp.time ? a->stamp.time < b->stamp.time
                                          : a->carries_mappings > b->carries_mappings;
}

static void sift_down(struct heap *heap, size_t at)
{
    struct ring_member **members = heap->members;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && comes_before(members[child + 1], members[child]);
        if (!comes_before(members[child], members[at]))
            break;
        struct ring_member *later = members[at];
        members[at] = members[child];
        members[child] = later;
    }
}

// The rings take turns, which the CPU's own prefetching does not follow. This fetches the earliest
// record of the other rings, and the start of the one after it.
static void prefetch_runner_up(const struct heap *heap)
{
    if (heap->count < 2)
        return;
    struct ring_member *const *members = heap->members;
    const struct ring_member *member =
        members[1 + (heap->count > 2 && comes_before(members[2], members[1]))];
    for (size_t at = 0; at < member->next_size + STAMP_REACH; at += CACHE_LINE)
        __builtin_prefetch((const char *)member->next + at, 0, 2);
}

static void announce_lost_mappings(const struct ring_member *member, const struct event_sink *sink)
{
    if (member->carries_mappings)
        event_emit(sink, &(struct event){.kind = EVENT_MAPPINGS_LOST});
}

static bool load_next(struct ring_member *member, const struct event_sink *sink)
{
    member->next = ring_peek(&member->ring);
    if (member->next) {
        member->stamp = record_stamp_of(&member->layout, member->next);
        member->next_size = member->next->size;
    }
    if (member->ring.damaged) {
        member->ring.damaged = false;
        event_emit_counter(sink, COUNTER_MALFORMED, 1);
        announce_lost_mappings(member, sink);
    }
    return member->next;
}

static void deliver_next(struct ring_member *member, const struct event_sink *sink)
{
    struct ring *ring = &member->ring;
    const struct perf_event_header *record = member->next;
    if (member->duplicates.possible && record->type != PERF_RECORD_LOST &&
        duplicate_filter_drops(&member->duplicates, member->stamp))
        event_emit_counter(sink, COUNTER_DOUBLED, 1);
    else
        record_emit(&member->layout, record, member->stamp.time, sink);
    ring->position += record->size;
    if (record->type == PERF_RECORD_LOST && record->size >= 3 * sizeof(uint64_t))
        member->lost += ((const uint64_t *)(const void *)record)[2];
    // The kernel reports a loss only once it has room again, which is too late for the samples
    // in between; so a ring that was all but full counts as having lost something.
    if (record->type == PERF_RECORD_LOST || ring->position == ring->full_at)
        announce_lost_mappings(member, sink);
    if (ring->position - ring->tail >= ring->size / 8)
        ring_release(ring);
}

void ring_set_drain(ring_set *set, const struct event_sink *sink)
{
    vector_each (member, set) {
        ring_look(&member->ring);
        member->due = member->ring.head;
    }
    vector_each (member, set)
        ring_look(&member->ring);

    AUTO_FREE struct ring_member **members =
        (struct ring_member **)xcalloc(set->count, sizeof(struct ring_member *));
    struct heap heap = {members, 0};
    size_t with_due_records = 0;
    vector_each (member, set) {
        if (member->has_aux)
            continue;
        if (load_next(member, sink))
            members[heap.count++] = member;
        with_due_records += member->ring.position < member->due;
    }
    for (size_t i = heap.count / 2; i-- > 0;)
        sift_down(&heap, i);

    while (with_due_records && heap.count) {
        struct ring_member *member = members[0];
        bool was_due = member->ring.position < member->due;
        prefetch_runner_up(&heap);
        deliver_next(member, sink);
        if (!load_next(member, sink))
            members[0] = members[--heap.count];
        with_due_records -= was_due && member->ring.position >= member->due;
        sift_down(&heap, 0);
    }
    vector_each (member, set)
        ring_release(&member->ring);
}

void ring_member_close(struct ring_member *member)
{
    ring_unmap(&member->ring);
    close(member->fd);
    u64_map_clear(&member->duplicates.chosen);
}

void ring_set_clear(ring_set *set)
{
    vector_each (member, set)
        ring_member_close(member);
    vector_free(set);
}
