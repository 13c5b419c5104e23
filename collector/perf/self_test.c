#include "collector/perf/self_test.h"

#include "aggregator/count/cleaning.h"
#include "collector/perf/spe/drain.h"

#include <sched.h>

enum {
    PERIOD = 10007,
    ROUNDS = 100 * PERIOD, // about a millisecond
    LOOP_BYTES = 256,      // more than any compiler makes of it
    TRIES = 5,
    ENOUGH = 10, // branches
    STAY = 32,   // rounds in one place, about as long as a typical function takes
};

__attribute__((noinline, no_sanitize("address", "undefined"))) void self_test_loop(void)
{
    for (volatile unsigned left = ROUNDS; left;)
        left = left - 1;
}

// Within one loop, a late call chain would match the branch stack by luck. These functions lie too
// far apart for that, and their different counts keep the compiler from merging them.
#define PLACE(number)                                                                              \
    __attribute__((noinline, aligned(2 * CHAIN_SKID_LIMIT),                                        \
                   no_sanitize("address", "undefined"))) static void                               \
    place_##number(void)                                                                           \
    {                                                                                              \
        for (volatile unsigned left = STAY + (number); left;)                                      \
            left = left - 1;                                                                       \
    }
#define EACH_PLACE(apply)                                                                          \
    apply(0) apply(1) apply(2) apply(3) apply(4) apply(5) apply(6) apply(7) apply(8) apply(9)      \
        apply(10) apply(11) apply(12) apply(13) apply(14) apply(15)
#define PLACE_NAME(number) place_##number,
EACH_PLACE(PLACE)

static void wander(void)
{
    static void (*const places[])(void) = {EACH_PLACE(PLACE_NAME)};
    for (unsigned left = ROUNDS / STAY; left; left--)
        places[hash_u64(hash_u64(left)) % COUNT_OF(places)]();
}

static void count_chain(void *context, const struct event *event)
{
    struct self_test *totals = context;
    const struct sample_event *sample = &event->sample;
    if (event->kind != EVENT_SAMPLE || !sample->chain.is_present)
        return;
    size_t newest = 0, first = 0;
    while (newest < sample->branch_count && entry_fate(sample, newest, false) != FATE_USED)
        newest++;
    while (first < sample->chain.count && is_kernel(sample->chain.addresses[first]))
        first++;
    totals->chains++;
    totals->fitting_chains +=
        newest < sample->branch_count && first < sample->chain.count &&
        chain_fits_stack(sample->chain.addresses[first], sample->branches[newest].to);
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
    if (request.call_chains) {
        host->set_enabled(host, events.rings.items[0].fd, true);
        wander();
        host->set_enabled(host, events.rings.items[0].fd, false);
        ring_set_drain(&events.rings, &(struct event_sink){count_chain, totals});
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
    struct error *error = sample_loop(
        host,
        (struct event_request){request.event, .period = PERIOD, .only_cpu = &cpu,
                               .branch_stacks = request.branch_stacks,
                               .call_chains = request.branch_stacks && request.call_chains},
        totals);
    if (is_pinned)
        sched_setaffinity(0, sizeof before, &before);
    if (error || (totals->in_loop >= ENOUGH && totals->in_loop >= totals->branches / 4))
        return error;
    const char *outcome = totals->branches ? "branches that are not its own" : "only empty stacks";
    if (!totals->samples)
        outcome = "no samples";
    return error_new("the event opens, but a test loop gave %s%s", outcome,
                     pmu_facts_read(host).in_virtual_machine
                         ? " (the host must pass its branch hardware through)"
                         : " (please report that, with the output of p2b-record --check --json)");
}
