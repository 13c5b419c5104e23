#include "collector/perf/source.h"

#include "aggregator/model/counters.h"
#include "base/clock.h"
#include "collector/perf/events/cpu_model.h"
#include "collector/perf/kernel/kernel_tracker.h"
#include "collector/perf/self_test.h"
#include "collector/perf/spe/drain.h"
#include "collector/perf/tracking/user_tracker.h"

#include <inttypes.h>
#include <poll.h>

struct perf_source {
    struct source base;
    struct perf_events events;
    struct spe_drain spe; // its `events` is NULL unless the source is SPE
    struct tracker *tracker;
    uint64_t drained_at;
    char *hardware_counter; // until it has been counted; see COUNTER_BRANCH_HARDWARE
};

static void drain(struct perf_source *source, const struct event_sink *sink)
{
    AUTO_FREE char *hardware_counter = TAKE(source->hardware_counter);
    if (hardware_counter)
        event_emit_counter(sink, hardware_counter, 1);
    struct event_sink tracked = source->tracker->begin_drain(source->tracker, sink);
    struct event_sink merged =
        source->spe.events ? spe_drain_begin(&source->spe, &tracked) : tracked;
    ring_set_drain(&source->events.rings, &merged);
    if (source->spe.events)
        spe_drain_end(&source->spe);
    perf_events_follow_cpus(&source->events, &tracked);
    source->tracker->end_drain(source->tracker);
    source->drained_at = monotonic_ns();
}

static void pump(struct source *base, const struct event_sink *sink, int wake_fd, int timeout_ms)
{
    struct perf_source *source = (struct perf_source *)base;
    const struct tracker *tracker = source->tracker;
    if (tracker->patience_ms)
        timeout_ms = tracker->patience_ms(tracker, timeout_ms);
    perf_events_wait(&source->events, wake_fd, tracker->wake_fd, timeout_ms);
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
    source->spe.has_stopped = true;
    source->events.cpus_checked_at = monotonic_ns();
    drain(source, sink);
    perf_events_count_losses(&source->events, sink);
    event_emit_counter(sink, COUNTER_THROTTLED, 0);
}

static void destroy(struct source *base)
{
    struct perf_source *source = (struct perf_source *)base;
    spe_drain_deinit(&source->spe);
    perf_events_close(&source->events);
    if (source->tracker)
        source->tracker->destroy(source->tracker);
    free(source->hardware_counter);
    free(source);
}

// Hooks that slow the whole machine are only for those who ask for the BPF helper by name.
static struct error *open_feed(struct perf_source *source, enum tracker_kind wanted,
                               const struct target *target, struct bpf_feed **feed)
{
    if (source->spe.events)
        return error_new("SPE's records come too late to be merged with the BPF helper's");
    if (target->kind == TARGET_CGROUPS)
        return error_new("the BPF helper follows one cgroup only");
    AUTO_ERROR struct error *refusal = bpf_feed_open(target, BPF_HOOKS_ON_FUNCTIONS, feed);
    if (!refusal || wanted != TRACKER_BPF)
        return TAKE(refusal);
    TRY(bpf_feed_open(target, BPF_HOOKS_ON_ALL_CALLS, feed));
    vector_push(&source->base.warnings,
                xasprintf("--tracker bpf slows every system call on this machine (%s); leave it "
                          "out unless the program moves its code with mremap",
                          refusal->message));
    return NULL;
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
    struct bpf_feed *feed = NULL;
    if (options->tracker != TRACKER_PERF) {
        AUTO_ERROR struct error *no_bpf = open_feed(source, options->tracker, target, &feed);
        if (no_bpf && options->tracker == TRACKER_BPF)
            return error_append(TAKE(no_bpf), "; --tracker perf does without it");
        if (no_bpf)
            base->tracker_reason = TAKE(no_bpf->message);
    }
    if (!base->tracker_reason)
        base->tracker_reason =
            xstrdup(options->tracker ? "asked for with --tracker" : "the best tracker there is");
    base->tracker = feed ? TRACKER_BPF : TRACKER_PERF;
    source->tracker = user_tracker_create(target, feed);
    return feed ? NULL : perf_events_add_mappings(&source->events);
}

static struct rate rate_of(const struct perf_events *events)
{
    const struct event_request *request = &events->request;
    if (request->event == PMU_SPE_BRANCHES)
        return (struct rate){RATE_OPERATIONS, (double)request->period};
    return request->frequency ? rate_of_frequency(request->frequency)
                              : rate_of_event(events->name, (double)request->period);
}

static struct error *open_source(const struct source_options *options, enum pmu_event event,
                                 const struct target *target, struct source **result)
{
    const struct perf_host *host = options->host ?: &PERF_THIS_HOST;
    struct event_request request = {.event = event,
                                    .named = options->event,
                                    .frequency = options->frequency,
                                    .period = options->period,
                                    .is_sparse = options->is_sparse,
                                    .branch_stacks = event == PMU_TAKEN_BRANCHES,
                                    .call_chains = options->call_chains,
                                    .kernel = options->kernel};
    if (request.branch_stacks && request.period == 1)
        return error_new("a period of 1 would switch to branch tracing (use -c 2 or more)");
    if (request.branch_stacks && request.kernel && pmu_facts_read(host).records_its_handler)
        return error_new(
            "this AMD CPU cannot freeze LBR at a sample, so kernel branch stacks would "
            "hold the interrupt handler's own branches");
    // Test before our own events occupy the hardware. Opening those explains a refusal better.
    struct self_test totals = {0};
    bool has_branches = event == PMU_TAKEN_BRANCHES || event == PMU_SPE_BRANCHES;
    AUTO_ERROR struct error *failed_test =
        has_branches ? self_test_run(host, request, &totals) : NULL;
    if (options->self_test)
        *options->self_test = totals;

    struct perf_source *source = xcalloc(1, sizeof *source);
    source->base = (struct source){.pump = pump, .finish = finish, .destroy = destroy};
    AUTO(source_cleanup) struct source *guard = &source->base;
    if (event == PMU_SPE_BRANCHES) {
        source->spe.events = &source->events;
        request.frequency = 0;
    }
    TRY(perf_events_open(&source->events, host, &request, target));
    // An error with an errno means that the test could not run, and recording may still work.
    if (failed_test && !failed_test->code)
        return TAKE(failed_test);
    TRY(open_tracker(source, options, target));
    // In this order, no change of a mapping goes unseen and no sample comes before its mapping.
    TRY(perf_events_map(&source->events));
    TRY(perf_events_start(&source->events, STREAM_MAPPINGS));
    if (!options->kernel)
        user_tracker_start(source->tracker);
    TRY(perf_events_start(&source->events, STREAM_SAMPLES));
    AUTO_FREE char *cpu = has_branches ? cpu_model_identity(host) : NULL;
    source->hardware_counter = cpu ? counters_name_of_hardware(cpu) : NULL;
    source->base.lacks_contexts = self_test_chains_are_late(&totals);
    if (source->base.lacks_contexts)
        vector_push(
            &source->base.warnings,
            xasprintf("expect no contexts: this CPU takes call chains long after its branch "
                      "stacks, and in a test only %" PRIu64 " of %" PRIu64 " fitted; %s",
                      totals.fitting_chains, totals.chains,
                      request.kernel ? "leave out --call-graph"
                                     : "--source lookahead has exact ones"));
    const struct perf_events *events = &source->events;
    source->base.rate = rate_of(events);
    if (events->request.frequency)
        source->base.event =
            xasprintf("%s at %" PRIu64 " Hz%s", events->name, events->request.frequency,
                      events->is_capped ? ", the most that the kernel allows" : "");
    else
        source->base.event = xasprintf("%s, period %" PRIu64, events->name, events->request.period);
    *result = TAKE(guard);
    return NULL;
}

struct error *perf_source_open_branches(const struct source_options *options,
                                        const struct target *target, struct source **source)
{
    return open_source(options, PMU_TAKEN_BRANCHES, target, source);
}

struct error *perf_source_open_spe(const struct source_options *options,
                                   const struct target *target, struct source **source)
{
    return open_source(options, PMU_SPE_BRANCHES, target, source);
}

struct error *perf_source_open_sparse(uint64_t period_ns, const struct target *target,
                                      struct source **source)
{
    struct source_options options = {
        .period = period_ns, .tracker = TRACKER_PERF, .is_sparse = true};
    return open_source(&options, PMU_CPU_CLOCK, target, source);
}

struct error *perf_source_open_plain(const struct source_options *options,
                                     const struct target *target, struct source **source)
{
    AUTO_ERROR struct error *no_cycles = open_source(options, PMU_CYCLES, target, source);
    if (options->event)
        return TAKE(no_cycles);
    return no_cycles ? open_source(options, PMU_CPU_CLOCK, target, source) : NULL;
}
