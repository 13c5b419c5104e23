#include "collector/perf/self_test.h"

#include "base/clock.h"
#include "collector/spe/drain.h"

#include <sched.h>

enum {
    PERIOD = 10007,
    ROUNDS = 100 * PERIOD, // about a millisecond
    LOOP_BYTES = 256,      // more than any compiler makes of it
    TRIES = 5,
    ENOUGH = 10, // branches
};

__attribute__((noinline, no_sanitize("address", "undefined"))) void self_test_loop(void)
{
    for (volatile unsigned left = ROUNDS; left;)
        left = left - 1;
}

static bool is_in_loop(run_addr address)
{
    return address.v - (uintptr_t)self_test_loop < LOOP_BYTES;
}

static void receive(void *context, const struct event *event)
{
    struct self_test *totals = context;
    if (event->kind != EVENT_SAMPLE)
        return;
    totals->samples++;
    for (size_t i = 0; i < event->sample.branch_count; i++) {
        const struct branch *entry = &event->sample.branches[i];
        totals->branches += entry->from.v && entry->to.v;
        totals->in_loop += is_in_loop(entry->from) && is_in_loop(entry->to);
    }
}

static struct error *sample_loop(const struct perf_host *host, struct event_request request,
                                 struct self_test *totals)
{
    struct named_process us = {0};
    struct target target = {.kind = TARGET_COMMAND, .named = {&us, 1, 1}};
    AUTO(perf_events_close) struct perf_events events = {0};
    TRY(perf_events_open(&events, host, &request, &target));
    TRY(perf_events_map(&events));
    AUTO(spe_drain_deinit) struct spe_drain spe = {&events, .has_stopped = true};
    struct event_sink sink = {receive, totals};
    for (int left = TRIES; left && totals->in_loop < ENOUGH; left--) {
        host->set_enabled(host, events.rings.items[0].fd, true);
        self_test_loop();
        host->set_enabled(host, events.rings.items[0].fd, false);
        struct event_sink merged = spe_drain_begin(&spe, &sink);
        ring_set_drain(&events.rings, &merged);
        spe_drain_end(&spe);
    }
    return NULL;
}

struct error *self_test_run(const struct perf_host *host, struct event_request request,
                            struct self_test *totals)
{
    *totals = (struct self_test){0};
    cpu_set_t before, one;
    int cpu = host->current_cpu(host);
    CPU_ZERO(&one);
    CPU_SET((size_t)cpu, &one);
    bool is_pinned = sched_getaffinity(0, sizeof before, &before) == 0 &&
                     sched_setaffinity(0, sizeof one, &one) == 0;
    // The user's own event may not occur in the loop at all.
    struct error *error =
        sample_loop(host,
                    (struct event_request){request.event, .period = PERIOD, .only_cpu = &cpu,
                                           .branch_stacks = request.branch_stacks},
                    totals);
    if (is_pinned)
        sched_setaffinity(0, sizeof before, &before);
    if (error || (totals->in_loop >= ENOUGH && totals->in_loop >= totals->branches / 4))
        return error;
    return error_new("the event opens, but a test loop gave %s%s",
                     !totals->samples    ? "no samples"
                     : !totals->branches ? "only empty stacks"
                                         : "branches that are not its own",
                     pmu_facts_read(host).in_virtual_machine
                         ? " (the host must pass its branch hardware through)"
                         : " (please report that, with the output of p2b-record --check --json)");
}
