// Perf events that follow a target, with a ring for each CPU.
#pragma once

#include "collector/perf/events/attach.h"
#include "collector/perf/events/pmu.h"

#define COUNTER_CPUS_ADDED "cpus.added"
#define COUNTER_CPUS_MISSED "cpus.missed"

struct event_request {
    enum pmu_event event;
    const char *named;          // as in event_plan_init()
    uint64_t frequency, period; // at most one is set; opening fills in the default
    const int *only_cpu;        // NULL for all
    bool is_sparse;             // the rings are small, and never wake the reader
    bool branch_stacks;
    bool call_chains; // beside the branch stacks
    bool kernel;      // and no user code
};

// Mappings, forks, execs and exits get rings of their own, which a flood of samples cannot
// overflow, and wake the reader at once, so that short-lived files can still be opened.
enum stream {
    STREAM_SAMPLES,
    STREAM_MAPPINGS,
    STREAM_COUNT,
};

// Each level drops what the kernels before some version do not know.
enum kernel_level {
    KERNEL_6_0,  // counts losses for us to read
    KERNEL_5_12, // puts build IDs in mapping records
    KERNEL_5_1,  // reports BPF programs
    KERNEL_OLDER,
};

// Optional features, which are dropped one by one until the kernel accepts the event.
struct event_extras {
    unsigned precision; // as precise_ip
    bool excludes_guests;
    enum kernel_level level;
};

struct perf_events {
    const struct perf_host *host;
    const struct target *target;
    struct event_request request;
    const char *name; // of the event
    bool is_capped;   // the frequency was lowered to the kernel's limit
    ring_set rings;
    struct attachment attachment;
    struct event_extras extras[STREAM_COUNT];
    bool has_mappings;
    size_t largest_ring;
    struct u64_map cpus; // CPU -> 1 + its cpu_epoch() when it was last handled
    uint64_t cpus_checked_at;
};

// The steps, in their order. Nothing is recorded until a stream is started, or a command execs.
// `host` and `target` must outlive the events.
MUST_USE struct error *perf_events_open(struct perf_events *events, const struct perf_host *host,
                                        const struct event_request *request,
                                        const struct target *target);
MUST_USE struct error *perf_events_add_mappings(struct perf_events *events); // optional
MUST_USE struct error *perf_events_map(struct perf_events *events);
MUST_USE struct error *perf_events_start(struct perf_events *events, enum stream stream);

// Waits until a ring or one of the two descriptors is ready, or the time is up.
void perf_events_wait(const struct perf_events *events, int wake_fd, int other_fd, int timeout_ms);
// Call after a drain. Opens events on CPUs that have come online, or counts them as missed.
void perf_events_follow_cpus(struct perf_events *events, const struct event_sink *sink);
// Makes the kernel announce what is in a ring's AUX area, and wakes events that it stopped for want
// of room there. That takes two interrupts for each thread of the target, even one that sleeps.
void perf_events_restart(const struct perf_events *events, const struct ring_member *member);
// Stops sampling. After a last drain, perf_events_count_losses() emits the unreported losses.
void perf_events_stop(struct perf_events *events);
void perf_events_count_losses(const struct perf_events *events, const struct event_sink *sink);
// Also safe after a failure, and on zeroed events.
void perf_events_close(struct perf_events *events);
