// What each live source of events is given, and must provide.
#pragma once

#include "aggregator/model/event.h"
#include "aggregator/model/worth.h"
#include "base/error.h"
#include "collector/process/target.h"
#include "collector/source/maturity.h"

enum source_kind {
    SOURCE_AUTO,
    SOURCE_HARDWARE,
    SOURCE_SPE,
    SOURCE_LOOKAHEAD,
    SOURCE_IP,
};

// Where mappings come from.
enum tracker_kind {
    TRACKER_AUTO,
    TRACKER_BPF,
    TRACKER_PERF,
    TRACKER_PROC, // cannot be asked for
};

// Zero means the default.
struct source_options {
    enum source_kind kind;
    const char *event;          // for perf events; see event_plan_init()
    uint64_t frequency, period; // for perf events; at most one is set
    double overhead_percent;    // for look-ahead
    uint64_t depth;             // for look-ahead; at most WINDOW_DEPTH_LIMIT
    uint64_t max_stop_ns;       // for look-ahead; at least SHORTEST_MAX_STOP_NS
    uint32_t deepest;           // for look-ahead: the depth, if that is not given
    bool call_chains;           // for both sources of branch stacks
    enum tracker_kind tracker;  // for perf events in user code
    bool is_sparse;             // for perf events; see struct event_request
    struct kernel_code *kernel; // to sample that instead of user code
    const struct perf_host *host;
    struct self_test *self_test; // receives the self-test's totals, if the source runs one
};

struct source {
    enum source_kind kind;
    char *event; // what triggers a sample, and how often
    struct rate rate;
    char *reason; // why this source was chosen
    enum tracker_kind tracker;
    char *tracker_reason;
    bool lacks_contexts;  // though call chains were asked for
    string_list warnings; // for the user, before the run

    // Waits until there are events, `wake_fd` is readable or the time is up; then delivers what
    // there is.
    void (*pump)(struct source *source, const struct event_sink *sink, int wake_fd, int timeout_ms);
    // NULL unless the source samples densely until the profile has converged.
    void (*set_maturity)(struct source *source, enum maturity maturity);
    // Stops sampling and delivers the rest.
    void (*finish)(struct source *source, const struct event_sink *sink);
    void (*destroy)(struct source *source); // through source_close()
};

void source_close(struct source *source);

static inline void source_cleanup(struct source **source)
{
    source_close(*source);
}

const char *tracker_kind_name(enum tracker_kind kind);
MUST_USE struct error *tracker_kind_parse(const char *name, enum tracker_kind *kind);
