// Drains several rings as one stream in time order. A mapping and the samples that need it may sit
// in different rings, as each record goes to the ring of the CPU where it happened.
//
// No record is held back for a fixed time. Whatever caused a record was written before it, so it is
// enough to look at all rings twice: all that the first look saw is due, and the second look sees
// everything that must come before it.
#pragma once

#include "base/vector.h"
#include "collector/perf/events/duplicate_filter.h"
#include "collector/perf/events/ring.h"

struct ring_member {
    int fd;
    int cpu;
    struct perf_event_attr attr;
    struct ring ring;
    struct record_layout layout;
    bool carries_mappings; // so an overflow is announced as EVENT_MAPPINGS_LOST
    bool has_aux;          // and is left alone by ring_set_drain()
    uint64_t lost;         // as reported by its records
    struct duplicate_filter duplicates;

    uint64_t due;
    const struct perf_event_header *next;
    struct record_stamp stamp; // of that
    size_t next_size;          // likewise, as reading it would wait for memory
};

// Unmaps its ring and closes its descriptor.
void ring_member_close(struct ring_member *member);

// All zeros is an empty set.
typedef VECTOR(struct ring_member) ring_set;

void ring_set_drain(ring_set *set, const struct event_sink *sink);
void ring_set_clear(ring_set *set);
