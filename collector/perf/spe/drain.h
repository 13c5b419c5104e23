// Reads SPE's records from the AUX areas, and puts them among the mappings by time.
//
// The kernel announces records only when an event stops, so they can be far older than mappings
// that are already in their rings. Before such a mapping is passed on, the events are restarted.
#pragma once

#include "collector/perf/events/events.h"
#include "collector/perf/spe/packets.h"

// Set `events` and zero the rest.
struct spe_drain {
    struct perf_events *events;
    bool has_stopped; // the events have been disabled for good

    const struct event_sink *next;
    bool has_started;
    struct u64_map stalled;            // CPUs whose events may have stopped for want of room
    uint64_t restart_cost;             // the time that the latest restart of all took
    uint64_t complete_until;           // all records before this time have been read
    VECTOR(struct spe_sample) waiting; // by time
    uint64_t began_at;
    size_t delivered;
    struct u64_map turns; // by CPU: who ran there since its last records
    VECTOR(uint8_t) bytes;
};

// Returns the sink to drain the rings of mappings into.
struct event_sink spe_drain_begin(struct spe_drain *drain, const struct event_sink *next);
void spe_drain_end(struct spe_drain *drain);
void spe_drain_deinit(struct spe_drain *drain);
