#include "collector/trial/trial.h"

#include "aggregator/count/cleaning.h"
#include "base/clock.h"
#include "base/text.h"
#include "collector/perf/audit.h"
#include "collector/perf/events/records.h"
#include "collector/sources.h"
#include "collector/trial/workload.h"

#include <math.h>
#include <poll.h>

enum {
    PUMP_MS = 20
};

struct trial {
    struct audit audit;
    const struct workload_counts *counts; // of the present round
    bool is_counting;                     // the workload has left its start-up behind
    VECTOR(struct branch) stack;
    double truth[WORKLOAD_EDGES], measured[WORKLOAD_EDGES];
    uint64_t samples, lost;
};

static run_addr as_ours(const struct trial *trial, run_addr address)
{
    bool has_place = address.v && !is_kernel(address);
    return (run_addr){address.v - (has_place ? (uint64_t)trial->counts->displacement : 0)};
}

static void count_stack(struct trial *trial, struct sample_event sample)
{
    trial->stack.count = 0;
    for (const struct branch *entry = sample.branches; trial->stack.count < sample.branch_count;
         entry++)
        vector_push(&trial->stack, (struct branch){as_ours(trial, entry->from),
                                                   as_ours(trial, entry->to), entry->flags});
    sample.branches = trial->stack.items;
    audit_stack(&trial->audit, &sample);
    for (size_t i = 0; i < sample.branch_count; i++) {
        run_addr entry;
        int edge = workload_edge_at(sample.branches[i].to, &entry);
        if (edge >= 0 && sample.branches[i].to.v == entry.v &&
            entry_fate(&sample, i, false) == FATE_USED)
            trial->measured[edge] += (double)sample_count(&sample);
    }
}

static void receive(void *context, const struct event *event)
{
    struct trial *trial = context;
    if (!trial->is_counting)
        return;
    if (event->kind == EVENT_COUNTER && (strcmp(event->counter.name, COUNTER_LOST) == 0 ||
                                         text_starts_with(event->counter.name, "windows.skipped.")))
        trial->lost += event->counter.amount;
    if (event->kind != EVENT_SAMPLE)
        return;
    trial->samples++;
    run_addr entry;
    int edge = workload_edge_at(as_ours(trial, event->sample.ip), &entry);
    if (event->sample.has_branch_stack)
        count_stack(trial, event->sample);
    else if (edge >= 0)
        trial->measured[edge]++;
}

// Rounds of the workload a nanosecond. `source` may be NULL.
static double watch(struct trial *trial, struct source *source, uint64_t duration_ns)
{
    struct event_sink sink = {receive, trial};
    uint64_t began = monotonic_ns(), rounds = trial->counts->rounds;
    while (monotonic_ns() - began < duration_ns) {
        if (source)
            source->pump(source, &sink, -1, PUMP_MS);
        else
            poll(NULL, 0, PUMP_MS);
    }
    return (double)(trial->counts->rounds - rounds) / (double)(monotonic_ns() - began);
}

// With no `options` it is not recorded.
static struct error *run_once(struct trial *trial, const struct source_options *options,
                              uint64_t duration_ns, double *pace)
{
    AUTO(workload_end) struct workload workload;
    TRY(workload_prepare(&workload));
    AUTO(target_deinit) struct target target = {0};
    target_init_command(&target, workload.pid);
    AUTO(source_cleanup) struct source *source = NULL;
    if (options)
        TRY(source_open(options, &target, &source));
    TRY(workload_release(&workload));
    trial->counts = workload.counts;
    // The dynamic linker's branches are at places that we do not know.
    trial->is_counting = false;
    watch(trial, source, duration_ns / 8);
    trial->is_counting = true;
    *pace = watch(trial, source, duration_ns);
    if (source)
        source->finish(source, &(struct event_sink){receive, trial});
    for (size_t i = 0; source && i < WORKLOAD_EDGES; i++)
        trial->truth[i] += (double)workload.counts->edges[i];
    return NULL;
}

static double overlap_of(const struct trial *trial)
{
    double truth = 0, measured = 0, overlap = 0;
    for (size_t i = 0; i < WORKLOAD_EDGES; i++)
        truth += trial->truth[i], measured += trial->measured[i];
    for (size_t i = 0; measured > 0 && i < WORKLOAD_EDGES; i++)
        overlap += fmin(trial->truth[i] / truth, trial->measured[i] / measured);
    return overlap;
}

static double share(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static void trial_deinit(struct trial *trial)
{
    audit_deinit(&trial->audit);
    vector_free(&trial->stack);
}

struct error *trial_run(const struct source_options *options, unsigned rounds, uint64_t round_ns,
                        struct trial_score *score)
{
    AUTO(trial_deinit) struct trial trial = {0};
    audit_init(&trial.audit);
    AUTO_VECTOR VECTOR(double) overheads = {0};
    do {
        double plain = 0, recorded = 0;
        TRY(run_once(&trial, NULL, round_ns, &plain));
        TRY(run_once(&trial, options, round_ns, &recorded));
        if (recorded <= 0)
            return error_new("the workload stood still while it was recorded");
        vector_push(&overheads, plain / recorded - 1);
    } while (overheads.count < rounds);
    vector_sort(&overheads, compare_doubles);
    *score = (struct trial_score){trial.samples,
                                  trial.audit.checked,
                                  overlap_of(&trial),
                                  overheads.items[overheads.count / 2],
                                  overheads.items[0],
                                  overheads.items[overheads.count - 1],
                                  share(trial.lost, trial.lost + trial.samples),
                                  share(trial.audit.impossible, trial.audit.checked)};
    return NULL;
}
