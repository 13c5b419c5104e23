// Perf events that follow one program and all it starts, with a ring for each CPU.
#pragma once

#include "collector/perf/pmu.h"
#include "collector/perf/ring_set.h"

struct event_request {
    enum pmu_event event;
    uint64_t frequency, period; // exactly one is set
    bool branch_stacks;
    // Mappings, forks, execs and exits. They get rings of their own, which a flood of samples
    // cannot overflow, and wake the reader at once, so that short-lived files can still be opened.
    bool mappings;
    bool wake_on_every_sample;
};

struct perf_events {
    ring_set rings;
    const char *name; // of the event
    bool counts_losses;
};

// Sampling starts when `pid` execs.
MUST_USE struct error *perf_events_open(struct perf_events *events, const struct perf_host *host,
                                        const struct event_request *request, pid_t pid);
// Waits until a ring or `wake_fd` is ready, or the time is up.
void perf_events_wait(const struct perf_events *events, int wake_fd, int timeout_ms);
// Stops sampling, and delivers the remaining records and losses.
void perf_events_finish(struct perf_events *events, const struct event_sink *sink);
// Also safe after a failed open.
void perf_events_close(struct perf_events *events);
