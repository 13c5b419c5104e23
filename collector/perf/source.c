#include "collector/perf/source.h"

#include "base/clock.h"
#include "collector/kernel/kernel_tracker.h"
#include "collector/perf/events.h"
#include "collector/tracking/user_tracker.h"

#include <inttypes.h>
#include <poll.h>

enum {
    DEFAULT_FREQUENCY = 4000, // perf's
    // About as many samples a second on typical code; prime, so as not to keep step with a loop.
    DEFAULT_BRANCH_PERIOD = 100003,
};

struct perf_source {
    struct source base;
    struct perf_events events;
    struct tracker *tracker;
    uint64_t drained_at;
};

static void drain(struct perf_source *source, const struct event_sink *sink)
{
    struct event_sink tracked = source->tracker->begin_drain(source->tracker, sink);
    ring_set_drain(&source->events.rings, &tracked);
    perf_events_follow_cpus(&source->events, &tracked);
    source->tracker->end_drain(source->tracker);
    source->drained_at = monotonic_ns();
}

static void pump(struct source *base, const struct event_sink *sink, int wake_fd, int timeout_ms)
{
    struct perf_source *source = (struct perf_source *)base;
    const struct tracker *tracker = source->tracker;
    perf_events_wait(&source->events, wake_fd, tracker->wake_fd,
                     tracker->patience_ms(tracker, timeout_ms));
    // Every mapping wakes us, so let a burst of them gather.
    if (monotonic_ns() - source->drained_at < NS_PER_MS)
        poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, 1);
    drain(source, sink);
    uint64_t *refused = &source->events.attachment.refused;
    if (*refused)
        event_emit_counter(sink, COUNTER_THREADS_REFUSED, *refused);
    *refused = 0;
    event_emit_counter(sink, COUNTER_LOST, 0);
    event_emit_counter(sink, COUNTER_THROTTLED, 0);
}

static void finish(struct source *base, const struct event_sink *sink)
{
    struct perf_source *source = (struct perf_source *)base;
    perf_events_stop(&source->events);
    source->events.cpus_checked_at = monotonic_ns();
    drain(source, sink);
    perf_events_count_losses(&source->events, sink);
    event_emit_counter(sink, COUNTER_THROTTLED, 0);
}

static void destroy(struct source *base)
{
    struct perf_source *source = (struct perf_source *)base;
    perf_events_close(&source->events);
    if (source->tracker)
        source->tracker->destroy(source->tracker);
    free(source);
}

static struct error *open_tracker(struct perf_source *source, const struct source_options *options,
                                  const struct target *target)
{
    struct source *base = &source->base;
    if (options->kernel) {
        base->tracker = TRACKER_PROC;
        base->tracker_reason = xstrdup("the kernel's code is listed there");
        source->tracker = kernel_tracker_create(options->kernel);
        return NULL;
    }
    AUTO_ERROR struct error *no_bpf =
        options->tracker == TRACKER_PERF ? NULL : user_tracker_open(target, true, &source->tracker);
    if (no_bpf && options->tracker == TRACKER_BPF)
        return error_append(TAKE(no_bpf), "; --tracker perf does without it");
    base->tracker = source->tracker ? TRACKER_BPF : TRACKER_PERF;
    base->tracker_reason = xstrdup(options->tracker ? "asked for with --tracker"
                                   : no_bpf         ? no_bpf->message
                                                    : "the best tracker there is");
    if (source->tracker)
        return NULL;
    TRY(user_tracker_open(target, false, &source->tracker));
    return perf_events_add_mappings(&source->events);
}

// In this order, no change of a mapping goes unseen and no sample comes before its mapping.
static struct error *start(struct perf_source *source, const struct source_options *options)
{
    TRY(perf_events_map(&source->events));
    TRY(perf_events_start(&source->events, STREAM_MAPPINGS));
    if (!options->kernel)
        user_tracker_start(source->tracker);
    return perf_events_start(&source->events, STREAM_SAMPLES);
}

static struct error *open_source(const struct source_options *options, enum pmu_event event,
                                 const struct target *target, struct source **result)
{
    const struct perf_host *host = options->host ?: &PERF_THIS_HOST;
    struct event_request request = {.event = event,
                                    .frequency = options->frequency,
                                    .period = options->period,
                                    .branch_stacks = event == PMU_TAKEN_BRANCHES,
                                    .call_chains = options->call_chains,
                                    .kernel = options->kernel};
    if (!request.frequency && !request.period) {
        request.period = request.branch_stacks ? DEFAULT_BRANCH_PERIOD : 0;
        request.frequency = request.branch_stacks ? 0 : DEFAULT_FREQUENCY;
    }
    if (request.branch_stacks && request.period == 1)
        return error_new("a period of 1 would switch to branch tracing (use -c 2 or more)");
    uint64_t highest = (uint64_t)perf_host_highest_rate(host);
    bool capped = request.frequency > highest;
    if (capped)
        request.frequency = highest;

    struct perf_source *source = xcalloc(1, sizeof *source);
    source->base = (struct source){.pump = pump, .finish = finish, .destroy = destroy};
    AUTO(source_cleanup) struct source *guard = &source->base;
    TRY(perf_events_open(&source->events, host, &request, target));
    TRY(open_tracker(source, options, target));
    TRY(start(source, options));
    source->base.event =
        request.frequency
            ? xasprintf("%s at %" PRIu64 " Hz%s", source->events.name, request.frequency,
                        capped ? ", the most that the kernel allows" : "")
            : xasprintf("%s, period %" PRIu64, source->events.name, request.period);
    *result = TAKE(guard);
    return NULL;
}

struct error *perf_source_open_branches(const struct source_options *options,
                                        const struct target *target, struct source **source)
{
    return open_source(options, PMU_TAKEN_BRANCHES, target, source);
}

struct error *perf_source_open_plain(const struct source_options *options,
                                     const struct target *target, struct source **source)
{
    AUTO_ERROR struct error *no_cycles = open_source(options, PMU_CYCLES, target, source);
    return no_cycles ? open_source(options, PMU_CPU_CLOCK, target, source) : NULL;
}
