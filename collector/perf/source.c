#include "collector/perf/source.h"

#include "base/clock.h"
#include "collector/perf/events.h"
#include "collector/perf/recovery.h"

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
    struct recovery recovery;
    uint64_t drained_at;
};

static void pump(struct source *base, const struct event_sink *sink, int wake_fd, int timeout_ms)
{
    struct perf_source *source = (struct perf_source *)base;
    if (!source->recovery.blind_drains)
        perf_events_wait(&source->events, wake_fd, source->recovery.had_loss ? 10 : timeout_ms);
    // Every mapping wakes us, so let a burst of them gather.
    if (monotonic_ns() - source->drained_at < NS_PER_MS)
        poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, 1);
    struct event_sink guarded = recovery_begin_drain(&source->recovery, sink);
    ring_set_drain(&source->events.rings, &guarded);
    recovery_end_drain(&source->recovery);
    source->drained_at = monotonic_ns();
}

static void finish(struct source *base, const struct event_sink *sink)
{
    struct perf_source *source = (struct perf_source *)base;
    struct event_sink guarded = recovery_begin_drain(&source->recovery, sink);
    perf_events_finish(&source->events, &guarded);
}

static void destroy(struct source *base)
{
    struct perf_source *source = (struct perf_source *)base;
    perf_events_close(&source->events);
    recovery_deinit(&source->recovery);
    free(source);
}

static struct error *open_source(const struct source_options *options, enum pmu_event event,
                                 pid_t pid, struct source **result)
{
    const struct perf_host *host = options->host ?: &PERF_THIS_HOST;
    struct event_request request = {.event = event,
                                    .frequency = options->frequency,
                                    .period = options->period,
                                    .branch_stacks = event == PMU_TAKEN_BRANCHES,
                                    .mappings = true};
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

    AUTO(perf_events_close) struct perf_events events;
    TRY(perf_events_open(&events, host, &request, pid));
    struct perf_source *source = xcalloc(1, sizeof *source);
    source->base = (struct source){.pump = pump, .finish = finish, .destroy = destroy};
    source->base.event = request.frequency
                             ? xasprintf("%s at %" PRIu64 " Hz%s", events.name, request.frequency,
                                         capped ? ", the most that the kernel allows" : "")
                             : xasprintf("%s, period %" PRIu64, events.name, request.period);
    source->events = events;
    events = (struct perf_events){0};
    *result = &source->base;
    return NULL;
}

struct error *perf_source_open_branches(const struct source_options *options, pid_t pid,
                                        struct source **source)
{
    return open_source(options, PMU_TAKEN_BRANCHES, pid, source);
}

struct error *perf_source_open_plain(const struct source_options *options, pid_t pid,
                                     struct source **source)
{
    AUTO_ERROR struct error *no_cycles = open_source(options, PMU_CYCLES, pid, source);
    return no_cycles ? open_source(options, PMU_CPU_CLOCK, pid, source) : NULL;
}
