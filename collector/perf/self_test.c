#include "collector/perf/self_test.h"

#include "aggregator/count/cleaning.h"
#include "collector/perf/audit.h"
#include "collector/perf/events/cpu_model.h"
#include "collector/perf/spe/drain.h"

#include <sched.h>

enum {
    PERIOD = 10007,
    ROUNDS = 100 * PERIOD, // about a millisecond
    BRANCHES_A_TURN = 5,
    LOOP_BYTES = 256, // more than any compiler makes of it
    TRIES = 5,
    ENOUGH = 10, // branches in each loop
    MOST_IMPOSSIBLE_PERCENT = 2,
    STAY = 32, // rounds in one place, about as long as a typical function takes
};

#define APART __attribute__((noinline, aligned(LOOP_BYTES), no_sanitize("address", "undefined")))

APART static void callee(volatile unsigned *left)
{
    *left = *left - 1;
}

// With two calls, its branches make sense in one order only.
#define LOOP(number)                                                                               \
    APART static void loop_##number(void)                                                          \
    {                                                                                              \
        for (volatile unsigned left = 2 * (ROUNDS / BRANCHES_A_TURN + (number)); left;) {          \
            callee(&left);                                                                         \
            callee(&left);                                                                         \
        }                                                                                          \
    }
LOOP(0)
LOOP(1)

void (*const SELF_TEST_LOOPS[2])(void) = {loop_0, loop_1};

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

struct loop_test {
    struct self_test *totals;
    struct audit audit;
    size_t running;
    uint64_t in_loop[2];
};

static bool is_in(size_t loop, const struct branch *entry)
{
    uintptr_t start = (uintptr_t)SELF_TEST_LOOPS[loop];
    return entry->from.v - start < LOOP_BYTES || entry->to.v - start < LOOP_BYTES;
}

static void receive(void *context, const struct event *event)
{
    struct loop_test *test = context;
    if (event->kind != EVENT_SAMPLE)
        return;
    test->totals->samples++;
    audit_stack(&test->audit, &event->sample);
    for (size_t i = 0; i < event->sample.branch_count; i++) {
        const struct branch *entry = &event->sample.branches[i];
        test->totals->branches += entry->from.v && entry->to.v;
        test->in_loop[test->running] += entry->from.v && is_in(test->running, entry);
    }
}

static bool has_enough(const struct loop_test *test)
{
    return test->in_loop[0] >= ENOUGH && test->in_loop[1] >= ENOUGH;
}

static struct error *sample_loop(const struct perf_host *host, struct event_request request,
                                 struct loop_test *test)
{
    struct named_process us = {0};
    struct target target = {.kind = TARGET_COMMAND, .named = {&us, 1, 1}};
    AUTO(perf_events_close) struct perf_events events = {0};
    TRY(perf_events_open(&events, host, &request, &target));
    TRY(perf_events_map(&events));
    AUTO(spe_drain_deinit) struct spe_drain spe = {&events, .has_stopped = true};
    struct event_sink sink = {receive, test};
    for (size_t turn = 0; turn % 2 || (turn / 2 < TRIES && !has_enough(test)); turn++) {
        test->running = turn % 2;
        host->set_enabled(host, events.rings.items[0].fd, true);
        SELF_TEST_LOOPS[test->running]();
        host->set_enabled(host, events.rings.items[0].fd, false);
        struct event_sink merged = spe_drain_begin(&spe, &sink);
        ring_set_drain(&events.rings, &merged);
        spe_drain_end(&spe);
    }
    if (request.call_chains) {
        host->set_enabled(host, events.rings.items[0].fd, true);
        wander();
        host->set_enabled(host, events.rings.items[0].fd, false);
        ring_set_drain(&events.rings, &(struct event_sink){count_chain, test->totals});
    }
    return NULL;
}

// NULL if the hardware is sound.
static char *describe_fault(const struct loop_test *test)
{
    const struct self_test *totals = test->totals;
    if (!totals->samples)
        return xstrdup("no samples");
    if (!totals->branches)
        return xstrdup("only empty stacks");
    if (test->in_loop[0] >= ENOUGH && test->in_loop[1] < ENOUGH)
        return xstrdup("stacks that froze after the first");
    if (!has_enough(test) || totals->in_loop < totals->branches / 4)
        return xstrdup("branches that are not its own");
    // One or two may be a trace of the switch to our thread.
    if (totals->impossible >= ENOUGH &&
        100 * totals->impossible >= MOST_IMPOSSIBLE_PERCENT * totals->branches)
        return xasprintf("branches of which %.0f%% contradict its code",
                         100 * (double)totals->impossible / (double)totals->branches);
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
    struct loop_test test = {.totals = totals};
    audit_init(&test.audit);
    // The user's own event may not occur in the loop at all.
    struct error *error = sample_loop(
        host,
        (struct event_request){request.event, .period = PERIOD, .only_cpu = &cpu,
                               .branch_stacks = request.branch_stacks,
                               .call_chains = request.branch_stacks && request.call_chains},
        &test);
    totals->in_loop = test.in_loop[0] + test.in_loop[1];
    totals->impossible = test.audit.impossible;
    audit_deinit(&test.audit);
    if (is_pinned)
        sched_setaffinity(0, sizeof before, &before);
    AUTO_FREE char *fault = error ? NULL : describe_fault(&test), *name = cpu_model_identity(host);
    if (!fault)
        return error;
    return error_new(
        "the event opens on CPU %s, but a test loop gave %s%s", name, fault,
        pmu_facts_read(host).in_virtual_machine
            ? " (the host must pass its branch hardware through)"
            : " (please report that, with the output of p2b-record --check --deep --json)");
}
