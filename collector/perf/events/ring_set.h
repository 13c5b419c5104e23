// Drains several rings as one stream in time order. A mapping and the samples that need it may sit
// in different rings, as each record goes to the ring of the CPU where it happened.
//
// No record is held back for a fixed time. A record's causes were written before it, so reading all
// heads twice is enough: records seen by the first pass are due, and the second pass sees every
// record that must precede them.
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
    struct record_stamp stamp; // of `next`
    size_t next_size;          // of `next`; cached to avoid a cache miss when prefetching
};

// Unmaps its ring and closes its descriptor.
void ring_member_close(struct ring_member *member);

// All zeros is an empty set.
typedef VECTOR(struct ring_member) ring_set;

void ring_set_drain(ring_set *set, const struct event_sink *sink);
void ring_set_clear(ring_set *set);
