#include "collector/lookahead/source.h"

#include "aggregator/model/counter_names.h"
#include "aggregator/model/stop_times.h"
#include "base/clock.h"
#include "collector/lookahead/sampler.h"
#include "collector/lookahead/target/access.h"
#include "collector/lookahead/unwinder.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/prctl.h>

#define DEFAULT_OVERHEAD_PERCENT 2.0

static const char *const END_COUNTERS[END_COUNT] = {
    [END_FULL_DEPTH] = COUNTER_FULL_WINDOWS,
    [END_SYSTEM_CALL] = "windows.ended.system_call",
    [END_UNPREDICTABLE] = "windows.ended.unpredictable_instruction",
    [END_UNSUPPORTED] = "windows.ended.unsupported_instruction",
    [END_FAULT] = "windows.ended.fault",
    [END_UNREADABLE] = "windows.ended.unreadable_memory",
    [END_SPIN] = "windows.ended.spin_loop",
    [END_CODE_WRITTEN] = "windows.ended.code_written",
    [END_RESTARTABLE] = "windows.ended.restartable_sequence",
    [END_DEADLINE] = "windows.ended.deadline",
    [END_LIMIT] = "windows.ended.size_limit",
};

static const char *const SKIP_COUNTERS[SKIP_COUNT] = {
    [SKIP_NOT_RUNNING] = COUNTER_SKIPPED_NOT_RUNNING,
    [SKIP_IN_SYSTEM_CALL] = "windows.skipped.in_system_call",
    [SKIP_SIGNALLED] = "windows.skipped.signalled",
    [SKIP_TRACED] = COUNTER_SKIPPED_TRACED,
    [SKIP_NOT_PERMITTED] = COUNTER_SKIPPED_NOT_PERMITTED,
    [SKIP_32_BIT] = COUNTER_SKIPPED_32_BIT,
    [SKIP_LEAK_CHECKER] = COUNTER_SKIPPED_LEAK_CHECKER,
    [SKIP_FILTERED_PARENT] = COUNTER_SKIPPED_FILTERED_PARENT,
    [SKIP_CODE_CHANGED] = "windows.skipped.code_changed",
    [SKIP_SANDBOX_FAILED] = COUNTER_SKIPPED_SANDBOX_FAILED,
};

enum {
    ANNOUNCED_SLOTS = 256,
    ATTACHED_MAX_STOP_NS = 1000 * 1000, // a service has its latency to keep
    OTHER_MAX_STOP_NS = 20 * 1000 * 1000,
    REST_MS = 3,
};

struct lookahead_source {
    struct source base;
    struct sampler *sampler;
    struct sampler_totals delivered;
    bool call_chains;
    bool was_woken; // in the last pump
    struct unwinder unwinder;
    // The processes whose mappings the sink knows. We see no exits, so newer ones push older out.
    struct {
        pid_t process;
        uint64_t code_hash;
    } announced[ANNOUNCED_SLOTS];
};

static void deliver_piece(struct lookahead_source *source, const struct capture *capture,
                          const struct piece *piece, const struct event_sink *sink)
{
    // Only the first piece starts at the sampled moment, so only it says where time is spent.
    struct sample_event sample = {capture->task.thread,
                                  piece->start,
                                  true,
                                  piece->branches.count,
                                  piece->branches.items,
                                  .weight = capture->weight,
                                  .is_continuation = piece != capture->pieces.items};
    if (source->call_chains)
        sample.chain = unwinder_chain(&source->unwinder, &capture->layout, piece);
    event_emit(sink, &(struct event){
                         .kind = EVENT_SAMPLE, .pid = capture->task.process, .sample = sample});
    event_emit_counter(sink, "windows.branches", piece->branches.count);
}

static void deliver_window(struct lookahead_source *source, const struct capture *capture,
                           const struct event_sink *sink)
{
    pid_t process = capture->task.process;
    __auto_type slot = &source->announced[process % ANNOUNCED_SLOTS];
    if (slot->process && slot->process != process)
        event_emit(sink, &(struct event){.kind = EVENT_FORGET, .pid = slot->process});
    vector_each (mapping, &capture->layout.maps.mappings)
        mapping->map.parent = capture->parent;
    if (slot->process != process || slot->code_hash != capture->layout.code_hash)
        proc_maps_announce(&capture->layout.maps, process, sink);
    slot->process = process;
    slot->code_hash = capture->layout.code_hash;
    vector_each (piece, &capture->pieces)
        deliver_piece(source, capture, piece, sink);
    event_emit_counter(sink, COUNTER_WINDOWS, 1);
    event_emit_counter(sink, END_COUNTERS[capture->end], 1);
    event_emit_counter(sink, "windows.stopped_by.timer", capture->by_timer);
    event_emit_counter(sink, "windows.stopped_by.preemption", !capture->by_timer);
    event_emit_counter(sink, "windows.calls_crossed", capture->calls);
}

static void deliver(struct lookahead_source *source, const struct event_sink *sink)
{
    AUTO_VECTOR capture_list captures;
    struct sampler_totals totals = sampler_tend(source->sampler, &captures),
                          *before = &source->delivered;
    event_emit_counter(sink, COUNTER_WINDOWS, 0);
    event_emit_counter(sink, COUNTER_FULL_WINDOWS, 0);
    event_emit_counter(sink, COUNTER_WINDOW_COST,
                       totals.cost_ns / NS_PER_US - before->cost_ns / NS_PER_US);
    event_emit_counter(sink, COUNTER_RUNNING_TIME,
                       totals.running_ns / NS_PER_US - before->running_ns / NS_PER_US);
    event_emit_counter(sink, COUNTER_RECORDER_CPU,
                       totals.cpu_ns / NS_PER_US - before->cpu_ns / NS_PER_US);
    event_emit_counter(sink, COUNTER_WORKERS, totals.workers - before->workers);
    *before = totals;
    vector_each (capture, &captures) {
        if (capture->skip)
            event_emit_counter(sink, SKIP_COUNTERS[capture->skip], 1);
        else
            deliver_window(source, capture, sink);
        if (capture->skip == SKIP_FILTERED_PARENT || capture->skip == SKIP_LEAK_CHECKER)
            event_emit_counter(sink, COUNTER_REFUSED_TIME, capture->stands_for_ns / NS_PER_US);
        event_emit_counter(sink, "windows.calls_mended", capture->mending == MENDING_DONE);
        event_emit_counter(sink, COUNTER_CALLS_CUT_SHORT, capture->mending >= MENDING_FAILED);
        event_emit_counter(sink, "windows.stopped_us", capture->stopped_ns / NS_PER_US);
        // The brief stops in which nothing was computed would flatter the median.
        AUTO_FREE char *stop_time =
            capture->effort ? stop_times_counter(capture->stopped_ns / NS_PER_US) : NULL;
        if (stop_time)
            event_emit_counter(sink, stop_time, 1);
        capture_deinit(capture);
    }
}

// Each ptrace stop raises a SIGCHLD, which would wake us onto the CPU that the thread is about to
// want back. So we rest after a wake-up: while one SIGCHLD is pending, no more are raised.
static void pump(struct source *base, const struct event_sink *sink, int wake_fd, int timeout_ms)
{
    struct lookahead_source *source = (struct lookahead_source *)base;
    deliver(source, sink);
    timeout_ms =
        (int)MIN((uint64_t)timeout_ms, sampler_time_to_tend(source->sampler) / NS_PER_MS + 1);
    if (source->was_woken && timeout_ms > REST_MS)
        poll(NULL, 0, REST_MS), timeout_ms -= REST_MS;
    source->was_woken = poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static void set_maturity(struct source *base, enum maturity maturity)
{
    sampler_set_maturity(((struct lookahead_source *)base)->sampler, maturity);
}

static void finish(struct source *base, const struct event_sink *sink)
{
    struct lookahead_source *source = (struct lookahead_source *)base;
    sampler_stop(source->sampler);
    deliver(source, sink);
}

static void destroy(struct source *base)
{
    struct lookahead_source *source = (struct lookahead_source *)base;
    sampler_destroy(source->sampler);
    unwinder_deinit(&source->unwinder);
    free(base);
}

static struct pace_settings pace_for(const struct source_options *options,
                                     const struct target *target)
{
    bool launched = target->kind == TARGET_COMMAND, is_bound = options->overhead_percent > 0;
    double percent = is_bound ? options->overhead_percent : DEFAULT_OVERHEAD_PERCENT;
    // Whoever allows a greater slowdown wants the profile more than the latency.
    double attached = ATTACHED_MAX_STOP_NS * MAX(percent / DEFAULT_OVERHEAD_PERCENT, 1);
    // A depth that was asked for may not fit into a short stop.
    uint64_t max_stop =
        launched || options->depth ? OTHER_MAX_STOP_NS : MIN((uint64_t)attached, OTHER_MAX_STOP_NS);
    return (struct pace_settings){percent / 100, launched && !is_bound,
                                  (uint32_t)options->depth ?: options->deepest,
                                  options->max_stop_ns ?: max_stop};
}

static char *describe(struct pace_settings pace)
{
    AUTO_FREE char *depth = pace.depth ? xasprintf(", depth %u", pace.depth) : NULL;
    return xasprintf("%s%g%% overhead%s", pace.starts_dense ? "dense at first, then " : "",
                     100 * pace.overhead, depth ?: "");
}

struct error *lookahead_source_open(const struct source_options *options,
                                    const struct target *target, struct source **result)
{
    if (options->kernel)
        return error_new("it cannot stop kernel code");
    TRY(access_check(target));
    struct pace_settings pace = pace_for(options, target);
    struct sampler *sampler = NULL;
    TRY(sampler_create(target, pace, options->call_chains, &sampler));
    if (target->kind == TARGET_COMMAND)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct lookahead_source *source = xcalloc(1, sizeof *source);
    source->sampler = sampler;
    source->call_chains = options->call_chains;
    source->base =
        (struct source){.pump = pump,
                        .set_maturity = pace.starts_dense ? set_maturity : NULL,
                        .finish = finish,
                        .destroy = destroy,
                        .tracker = TRACKER_PROC,
                        .tracker_reason = xstrdup("look-ahead reads the mappings for each window")};
    source->base.event = describe(pace);
    *result = &source->base;
    return NULL;
}
