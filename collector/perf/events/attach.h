// Opens events on every thread of running processes. A thread needs one per CPU, and only threads
// that it starts later inherit them, so listing repeats until no new thread turns up. A thread born
// meanwhile may get its events twice; duplicate_filter.h drops the second record.
#pragma once

#include "collector/perf/events/host.h"
#include "collector/perf/events/keeper.h"
#include "collector/perf/events/ring_set.h"
#include "collector/process/target.h"

typedef VECTOR(struct ring_member *) ring_list;

#define COUNTER_THREADS_REFUSED "threads.not_permitted"

struct attached_trace {
    int fd, cpu;
};

// All zeros is attached to nothing.
struct attachment {
    descriptor_list events;
    VECTOR(struct attached_trace) tracing; // the events that have an AUX area
    VECTOR(struct keeper *) keepers;       // hold the events beyond the descriptor limit
    struct perf_event_attr attr;           // of the event opened last
    uint64_t lost;                         // records; set by attachment_end()
    uint64_t refused;                      // threads, by the latest attachment_add()
};

// Starts a copy of each ring's own event on each thread, writing into that ring.
MUST_USE struct error *attachment_add(struct attachment *attachment, const struct perf_host *host,
                                      const struct target *target, const ring_list *rings);
// Leaves the threads as they were. Safe to call again.
void attachment_end(struct attachment *attachment);
