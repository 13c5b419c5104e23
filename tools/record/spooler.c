#include "tools/record/spooler.h"

#include "aggregator/count/cleaning.h"
#include "base/clock.h"
#include "base/labels.h"
#include "collector/perf/events/records.h"
#include "collector/process/cgroup.h"
#include "tools/common/console.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>

#define METRICS_FILE_NAME "p2b.prom"

static const char *name_of_metrics(const struct spooler *spooler)
{
    const char *slash = strrchr(spooler->metrics_path, '/');
    return slash ? slash + 1 : spooler->metrics_path;
}

static struct error *write_metrics(struct spooler *spooler)
{
    return metrics_write(&spooler->state->metrics, spooler->metrics_directory,
                         name_of_metrics(spooler), spooler->metrics_path);
}

static struct error *open_metrics(struct spooler *spooler)
{
    const struct spool_options *options = spooler->options;
    spooler->metrics_path = options->metrics
                                ? xstrdup(options->metrics)
                                : xasprintf("%s/" METRICS_FILE_NAME, options->directory);
    if (strcmp(strrchr(spooler->metrics_path, '.') ?: "", ".prom") != 0)
        return error_new(
            "--metrics needs a name that ends in .prom, as node_exporter reads no other");
    AUTO_FREE char *copy = xstrdup(spooler->metrics_path);
    spooler->metrics_directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return spooler->metrics_directory < 0
               ? error_errno(errno, "cannot write %s", spooler->metrics_path)
               : write_metrics(spooler);
}

struct error *spooler_open(struct spooler *spooler, const struct spool_options *options)
{
    *spooler = (struct spooler){options, .spool.directory = -1, .metrics_directory = -1,
                                .pods.path = options->pods, .tenants.pods = &spooler->pods};
    void *shared = mmap(NULL, sizeof *spooler->state, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    spooler->state = shared == MAP_FAILED ? NULL : shared;
    if (!spooler->state || getrandom(&spooler->stream, sizeof spooler->stream, 0) < 0)
        return error_errno(errno, "cannot set up the spool");
    struct utsname system = {0};
    uname(&system);
    labels_set(&spooler->labels, HOST_LABEL, *system.nodename ? system.nodename : "unnamed");
    labels_add(&spooler->labels, &options->labels);
    TRY(pods_refresh(&spooler->pods));
    TRY(spool_open(&spooler->spool, options->directory, options->limit));
    return open_metrics(spooler);
}

void spooler_close(struct spooler *spooler)
{
    spool_close(&spooler->spool);
    cleanup_close(&spooler->metrics_directory);
    free(spooler->metrics_path);
    if (spooler->state)
        munmap(spooler->state, sizeof *spooler->state);
    string_list_free(&spooler->labels);
    string_list_free(&spooler->selected);
    vector_free(&spooler->usages);
    pods_deinit(&spooler->pods);
    tenants_deinit(&spooler->tenants);
}

static uint64_t find_tenant(void *context, pid_t pid)
{
    return tenants_enter(context, pid);
}

static struct cgroup_usage *usage_of(const struct spooler *spooler, uint64_t tenant)
{
    return usage_find(&spooler->usages, tenants_get(&spooler->tenants, tenant)->directory);
}

static void receive(void *context, const struct event *event)
{
    struct spooler *spooler = context;
    const struct sample_event *sample = &event->sample;
    if (event->kind == EVENT_SAMPLE && sample->has_branch_stack && spooler->usages.count) {
        struct cgroup_usage *usage =
            usage_of(spooler, tenants_recall(&spooler->tenants, event->pid));
        size_t branches = stack_is_branch_and_run(sample) ? 1 : sample->branch_count;
        if (usage)
            usage->anywhere += (double)sample_count(sample) * (double)branches;
    }
    event_emit(&spooler->counting, event);
}

struct event_sink spooler_begin(struct spooler *spooler, struct aggregator *aggregator)
{
    usage_begin(&spooler->usages, &spooler->selected);
    aggregator->processes.files.tenancy = (struct tenancy){find_tenant, &spooler->tenants};
    spooler->counting = aggregator_sink(aggregator);
    return (struct event_sink){receive, spooler};
}

static void forget_idle_tenants(struct spooler *spooler, const struct profile *live)
{
    AUTO(u64_map_clear) struct u64_map wanted = {0};
    vector_each (binary, &live->binaries)
        u64_map_insert(&wanted, (*binary)->id.tenant);
    tenants_keep_only(&spooler->tenants, &wanted);
}

static bool are_equal(const string_list *one, const string_list *other)
{
    for (size_t i = 0; one->count == other->count && i < one->count; i++) {
        if (strcmp(one->items[i], other->items[i]) != 0)
            return false;
    }
    return one->count == other->count;
}

// The replicas of a workload share a part. They follow each other, as they share their ID too.
static void add_binary(const struct spooler *spooler, struct piece_file *piece,
                       const struct binary *binary, struct worth worth)
{
    struct piece_part part = {0}, *into = NULL;
    labels_add(&part.labels, &spooler->labels);
    labels_add(&part.labels, &tenants_get(&spooler->tenants, binary->id.tenant)->labels);
    struct binary_id id = binary->id;
    id.tenant = 0;
    for (size_t i = piece->parts.count;
         !into && i-- && profile_find(&piece->parts.items[i].profile, &id);)
        into =
            are_equal(&piece->parts.items[i].labels, &part.labels) ? &piece->parts.items[i] : NULL;
    if (into) {
        string_list_free(&part.labels);
    } else {
        provenance_add(&part.provenance, &piece->parts.items[0].provenance);
        vector_push(&piece->parts, part);
        into = &piece->parts.items[piece->parts.count - 1];
    }
    // A burst stands for its whole period.
    const struct spool_options *options = spooler->options;
    uint64_t bursts = options->burst_ns ? options->period_ns / options->burst_ns : 1;
    AUTO(profile_clear) struct profile weighed = {0};
    struct binary *copy = profile_binary(&weighed, &id, binary->paths.items[0]);
    binary_add_counts(copy, binary);
    profile_set_worth(&weighed, (struct worth){worth.executions, worth.nanoseconds * bursts});
    binary_reweigh(copy, (double)bursts *
                             usage_factor(usage_of(spooler, binary->id.tenant), worth.executions));
    profile_absorb(&into->profile, &weighed);
}

static void measure_usage(struct spooler *spooler, const struct profile *live)
{
    usage_read(&spooler->usages);
    vector_each (usage, &spooler->usages)
        usage->in_files = 0;
    vector_each (binary, &live->binaries) {
        struct cgroup_usage *usage = usage_of(spooler, (*binary)->id.tenant);
        if (usage)
            usage->in_files += binary_branch_totals(*binary).executions;
    }
}

static void make_piece(const struct spooler *spooler, const struct profile *live,
                       struct worth worth, uint64_t recorded_ms, struct piece_file *piece)
{
    uint64_t now_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
    struct piece_part totals = {
        .provenance = {1, (now_ms - recorded_ms) / 1000, now_ms / 1000 + 1, recorded_ms, {0}}};
    u64_map_insert(&totals.provenance.hosts, hash_text(labels_get(&spooler->labels, HOST_LABEL)));
    vector_each (counter, &live->counters)
        counters_add(&totals.profile.counters, counter->name, counter->value);
    vector_push(&piece->runs, (struct piece_run){spooler->stream, spooler->state->next_piece, 1});
    vector_push(&piece->parts, totals);
    vector_each (binary, &live->binaries) {
        if (binary_was_hit(*binary))
            add_binary(spooler, piece, *binary, worth);
    }
}

static void refresh_pods(struct spooler *spooler)
{
    spooler->state->metrics.failures += console_error(pods_refresh(&spooler->pods));
    spooler->state->metrics.pods_written_at = spooler->pods.written_at;
    tenants_relabel(&spooler->tenants);
}

bool spooler_write(struct spooler *spooler, struct profile *live, struct worth worth,
                   uint64_t recorded_ms)
{
    refresh_pods(spooler);
    AUTO(piece_file_clear) struct piece_file piece = {0};
    measure_usage(spooler, live);
    make_piece(spooler, live, worth, recorded_ms, &piece);
    struct metrics *metrics = &spooler->state->metrics;
    bool is_stored = true;
    if (piece.parts.count > 1) {
        // The number is used up first, so that not even a crash lets two pieces share it.
        spooler->state->next_piece++;
        is_stored = !console_error(spool_add(&spooler->spool, &piece, &metrics->spool));
        metrics->pieces_dropped += metrics->spool.dropped;
        metrics->pieces_written += is_stored;
        metrics->failures += !is_stored;
        metrics->last_piece_at = is_stored ? (uint64_t)time(NULL) : metrics->last_piece_at;
    }
    if (is_stored) {
        metrics->samples += counters_get(&live->counters, COUNTER_SAMPLES_USED);
        metrics->branches += counters_get(&live->counters, COUNTER_BRANCHES_USED);
        metrics->records_lost += counters_get(&live->counters, COUNTER_LOST);
        metrics->calls_cut_short += counters_get(&live->counters, COUNTER_CALLS_CUT_SHORT);
        metrics->recorded_ms += recorded_ms;
        profile_reset_counts(live);
        forget_idle_tenants(spooler, live);
        usage_reset(&spooler->usages);
    }
    spooler_report(spooler);
    return is_stored;
}

void spooler_report(struct spooler *spooler)
{
    struct metrics *metrics = &spooler->state->metrics;
    uint64_t cpu_ms = clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_MS;
    metrics->cpu_ms += cpu_ms - spooler->cpu_ms;
    spooler->cpu_ms = cpu_ms;
    metrics->spool = spool_trim(&spooler->spool, 0);
    metrics->pieces_dropped += metrics->spool.dropped;
    console_error(write_metrics(spooler));
}

void spooler_select(struct spooler *spooler)
{
    refresh_pods(spooler);
    string_list_free(&spooler->selected);
    selector_apply(&spooler->options->selector, &spooler->pods, &spooler->selected);
    spooler->state->metrics.selected_cgroups = spooler->selected.count;
    if (spooler->selected.count || spooler->has_said_none)
        return;
    spooler->has_said_none = true;
    if (spooler->pods.path && !spooler->pods.written_at)
        console_say("note: nothing is selected so far, and %s is not there yet",
                    spooler->pods.path);
    else
        console_say("note: nothing is selected so far; check --cgroup and --pod-label");
}

static bool is_among(const string_list *list, const char *text)
{
    vector_each (item, list) {
        if (strcmp(*item, text) == 0)
            return true;
    }
    return false;
}

bool spooler_selection_is_stale(struct spooler *spooler)
{
    refresh_pods(spooler);
    usage_read(&spooler->usages);
    AUTO(string_list_free) string_list now = {0};
    selector_apply(&spooler->options->selector, &spooler->pods, &now);
    vector_each (cgroup, &now) {
        const struct cgroup_usage *usage = usage_find(&spooler->usages, *cgroup);
        if (!usage || usage->inode != usage_inode_of(*cgroup))
            return true;
    }
    vector_each (cgroup, &spooler->selected) {
        AUTO_CLOSE int directory =
            is_among(&now, *cgroup) ? -1 : open(*cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (directory >= 0 && cgroup_is_populated(directory))
            return true;
    }
    return false;
}
