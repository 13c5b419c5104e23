// Makes sure that each sample of a perf source follows the mappings that it needs. A drain of the
// rings goes through a tracker, which adds, withholds and passes on events.
#pragma once

#include "aggregator/model/event.h"

struct tracker {
    int wake_fd; // readable when a drain is due, or -1

    // Shortens `timeout_ms` if the next drain should come sooner. May be NULL.
    int (*patience_ms)(const struct tracker *tracker, int timeout_ms);
    // Returns the sink to drain into.
    struct event_sink (*begin_drain)(struct tracker *tracker, const struct event_sink *next);
    void (*end_drain)(struct tracker *tracker);
    void (*destroy)(struct tracker *tracker);
};
