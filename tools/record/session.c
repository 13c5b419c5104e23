#include "tools/record/session.h"

#include "aggregator/count/memory_bound.h"
#include "aggregator/export/snapshots.h"
#include "aggregator/formats/raw.h"
#include "base/clock.h"
#include "base/cpu_count.h"
#include "collector/process/rights.h"
#include "collector/process/signals.h"
#include "collector/sources.h"
#include "tools/common/console.h"
#include "tools/record/status_line.h"
#include "tools/record/sufficiency.h"

#include <poll.h>
#include <sys/param.h>

// Thresholds on the shortfall: samples needed divided by samples taken. The dense start goes well
// past enough, as its samples are cheap. --until-enough keeps a margin for late new code.
#define DENSE_UNTIL_SHORTFALL 0.05
#define ENOUGH_AT_SHORTFALL 0.85

enum {
    JUDGING_PAUSE = 200, // times the last judgement's CPU time, so judging costs 0.5% of a CPU
    DRAIN_INTERVAL_MS = 100,
    BUSY_PERCENT = 70,
    FAILURE_AT_ONCE_MS = 1000,
    CHECK_INTERVAL_NS = 50 * NS_PER_MS, // between checks of the target and of memory use
};

struct error *session_open_target(const struct options *options, struct target *target)
{
    if (options->pids.count)
        return target_init_processes(target, &options->pids, options->with_children);
    return options->cgroup ? target_init_cgroup(target, options->cgroup)
                           : target_init_machine(target);
}

static struct error *open_perf_data(struct session *session)
{
    const struct options *options = session->options;
    const struct output_file *file = &session->perf_data.file;
    TRY(output_file_check(options->perf_data));
    TRY(perf_writer_open(&session->perf_data, options->perf_data));
    if (publish_may_write(&options->output, file->path))
        return error_new("%s has a name that the files of %s use; give --perf-data another",
                         options->perf_data, options->output.directory);
    if (output_starts_with(file->path, RAW_MAGIC))
        return error_new("%s holds raw counts, which would be lost; give --perf-data another name",
                         options->perf_data);
    return file->temporary ? claim_take_file(&session->perf_data_claim, file->path) : NULL;
}

struct error *session_open(struct session *session)
{
    const struct options *options = session->options;
    session->publication.options = &options->output;
    if (!session->spooler)
        TRY(publication_open(&session->publication));
    if (options->command) {
        TRY(launch_prepare(&session->launch, options->command));
        session->signals = session->launch.signals;
    } else if (!session->signals) {
        TRY(signals_open(&session->signals));
    }
    rights_raise_descriptor_limit();
    if (options->perf_data)
        TRY(open_perf_data(session));
    if (!session->target.description && options_attach(options))
        TRY(session_open_target(options, &session->target));
    else if (!session->target.description)
        target_init_command(&session->target, session->launch.pid);
    struct source_options wanted = options->source;
    if (options->kernel) {
        struct vmlinux_search search = {options->vmlinux, &options->output.debug_directories};
        TRY(kernel_code_init(&session->kernel, "", search));
        wanted.kernel = &session->kernel;
    }
    TRY(source_open(&wanted, &session->target, &session->source));
    const struct source *source = session->source;
    if (source->kind == SOURCE_LOOKAHEAD && !session->spooler)
        session->control =
            control_open(&session->target, wanted.overhead_percent, source->set_maturity);
    session->run = (struct run_description){.command = options->command,
                                            .target = session->target.description,
                                            .source = source_kind_name(source->kind),
                                            .event = source->event,
                                            .reason = source->reason,
                                            .tracker = tracker_kind_name(source->tracker),
                                            .tracker_reason = source->tracker_reason,
                                            .kernel = options->kernel};
    return NULL;
}

struct collection {
    struct session *session;
    struct aggregator aggregator;
    struct snapshots snapshots;
    struct status_line status;
    uint64_t samples, branches; // used, up to the last flush
    uint64_t wall_ms;           // likewise
    uint64_t started_at, checked_at, released_at, snapshot_at, judge_at, selected_at;
    uint64_t cpu_ns, busy_checks; // as of the last check
    bool snapshot_asked_for, snapshot_to_confirm;
    bool wrote_for_memory; // a piece, at the last check
    bool judging_waits;    // for a snapshot to be written, and must come before the next
};

static void flush(struct collection *collection)
{
    struct aggregator *aggregator = &collection->aggregator;
    aggregator_gather(aggregator);
    collection->samples += aggregator->samples[FATE_USED];
    collection->branches += aggregator->tally.branches[FATE_USED];
    aggregator_flush(aggregator);
    control_hand_in(collection->session->control, aggregator->profile);
    uint64_t wall_ms = (monotonic_ns() - collection->started_at) / NS_PER_MS;
    counters_add(&aggregator->profile->counters, COUNTER_WALL_TIME, wall_ms - collection->wall_ms);
    collection->wall_ms = wall_ms;
}

static struct worth worth_so_far(const struct collection *collection)
{
    return worth_at(collection->session->source->rate, collection->aggregator.depth);
}

static void write_piece(struct collection *collection)
{
    struct profile *live = collection->aggregator.profile;
    collection->session->has_lost_counts =
        !spooler_write(collection->session->spooler, live, worth_so_far(collection),
                       counters_get(&live->counters, COUNTER_WALL_TIME));
}

static void collect_snapshot(struct collection *collection)
{
    const struct options *options = collection->session->options;
    struct publication *publication = &collection->session->publication;
    bool failed =
        console_error(error_prefix(snapshots_collect(&collection->snapshots), "snapshot: "));
    console_warn_of_each(&publication->warnings);
    if (collection->snapshot_to_confirm && !failed && !options->quiet)
        console_say(publication->outcome == PUBLISH_WITHHELD
                        ? "no snapshot: there is too little yet to replace the profiles in %s"
                        : "wrote a snapshot into %s",
                    options->output.directory);
    collection->snapshot_to_confirm = false;
}

static void tend_snapshots(struct collection *collection, uint64_t now)
{
    if (snapshots_ready(&collection->snapshots))
        collect_snapshot(collection);
    uint64_t interval = collection->session->options->snapshot_interval_ns;
    bool due = interval && now - collection->snapshot_at >= interval;
    if (collection->snapshots.writing || collection->judging_waits ||
        (!due && !collection->snapshot_asked_for))
        return;
    if (due)
        collection->snapshot_at = now - (now - collection->snapshot_at) % interval;
    collection->snapshot_to_confirm = collection->snapshot_asked_for;
    collection->snapshot_asked_for = false;
    flush(collection);
    if (collection->session->spooler)
        write_piece(collection);
    else
        snapshots_begin(&collection->snapshots, &collection->session->run,
                        worth_so_far(collection));
}

// Each of these returns why the recording ends, as summary.json says it, or NULL.
static const char *attend_signals(struct collection *collection)
{
    struct session *session = collection->session;
    if (session->options->command) {
        bool ended = launch_attend(&session->launch);
        collection->snapshot_asked_for |= session->launch.snapshot_asked_for;
        session->launch.snapshot_asked_for = false;
        return ended ? "exit" : NULL;
    }
    struct signal_requests requests = signals_attend(session->signals);
    collection->snapshot_asked_for |= requests.snapshot;
    return requests.end ? "signal" : NULL;
}

// If draining took most of this thread's time, it is about to fall behind.
static void spread_load(struct collection *collection, uint64_t elapsed)
{
    uint64_t before = collection->cpu_ns;
    collection->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_busy = before && collection->cpu_ns - before > elapsed / 100 * BUSY_PERCENT;
    collection->busy_checks = is_busy ? collection->busy_checks + 1 : 0;
    if (collection->busy_checks >= 2 && collection->session->source->kind == SOURCE_HARDWARE &&
        tally_threads_count(collection->aggregator.tally_threads) + 1 < usable_cpu_count())
        aggregator_add_tally_thread(&collection->aggregator);
}

// True if the recording may end, as its profile is enough.
static bool judge(struct collection *collection, uint64_t now)
{
    const struct options *options = collection->session->options;
    struct source *source = collection->session->source;
    bool with_stored = options->until_enough && options->output.append;
    if ((!options->until_enough && !source->set_maturity) || now < collection->judge_at)
        return false;
    collection->judging_waits = with_stored && collection->snapshots.writing;
    if (collection->judging_waits)
        return false;
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    aggregator_gather(&collection->aggregator);
    double shortfall = sufficiency_shortfall(&options->output, collection->aggregator.profile,
                                             worth_so_far(collection), with_stored);
    collection->judge_at = now + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) * JUDGING_PAUSE;
    enum maturity maturity = shortfall <= 1 ? MATURITY_ENOUGH : MATURITY_THIN;
    if (shortfall <= DENSE_UNTIL_SHORTFALL)
        maturity = MATURITY_CONVERGED;
    if (source->set_maturity)
        source->set_maturity(source, maturity);
    return options->until_enough && shortfall <= ENOUGH_AT_SHORTFALL;
}

static const char *check_limits(struct collection *collection, uint64_t now)
{
    struct session *session = collection->session;
    const struct options *options = session->options;
    if (options->duration_ns && now - collection->started_at >= options->duration_ns)
        return "duration";
    if (now - collection->checked_at < CHECK_INTERVAL_NS)
        return NULL;
    spread_load(collection, now - collection->checked_at);
    collection->checked_at = now;
    control_tend(session->control);
    if (session->target.kind != TARGET_COMMAND && target_has_ended(&session->target))
        return "exit";
    if (session->target.kind == TARGET_CGROUPS &&
        now - collection->selected_at >= SELECTION_INTERVAL_NS) {
        collection->selected_at = now;
        if (spooler_selection_is_stale(session->spooler))
            return "selection";
    }
    if (judge(collection, now))
        return "converged";
    if (now - collection->released_at >= NS_PER_SECOND) {
        collection->released_at = now;
        aggregator_release_idle_binaries(&collection->aggregator);
    }
    if (aggregator_bytes_needed(&collection->aggregator) + control_bytes(session->control) <=
        options->max_memory) {
        collection->wrote_for_memory = false;
        return NULL;
    }
    // A spool takes the counts off our hands.
    if (session->spooler && !session->has_lost_counts && !collection->wrote_for_memory) {
        collection->snapshot_asked_for = collection->wrote_for_memory = true;
        return NULL;
    }
    // Leaving out only the new branches would skew the profile.
    console_say("warning: the counts reached --max-memory (%zu MiB) after %.1f s, so recording "
                "stops here; the profiles are whole up to now. Raise it to record longer",
                options->max_memory >> 20, (double)(now - collection->started_at) / NS_PER_SECOND);
    return "max_memory";
}

static int time_to_wait_ms(const struct collection *collection)
{
    uint64_t duration = collection->session->options->duration_ns;
    uint64_t elapsed = MIN(monotonic_ns() - collection->started_at, duration);
    return duration ? (int)MIN((duration - elapsed) / NS_PER_MS + 1, DRAIN_INTERVAL_MS)
                    : DRAIN_INTERVAL_MS;
}

void session_collect(struct session *session, struct profile *profile)
{
    uint64_t now = monotonic_ns();
    struct collection collection = {
        .session = session,
        .snapshots = {.publication = &session->publication, .live = profile},
        .started_at = now,
        .released_at = now,
        .selected_at = now,
        .snapshot_at = now};
    struct aggregator *aggregator = &collection.aggregator;
    aggregator_init(aggregator, profile, true);
    aggregator->kernel = session->options->kernel;
    struct event_sink sink = aggregator_sink(aggregator);
    if (session->spooler) {
        sink = spooler_begin(session->spooler, aggregator);
        session->spooler->state->metrics.source = session->source->kind;
    }
    bool has_stacks = session->source->kind != SOURCE_IP;
    struct perf_contents contents = {has_stacks, has_stacks && session->options->source.call_chains,
                                     aggregator->kernel, session->source->rate};
    if (session->options->perf_data)
        sink = perf_writer_sink(&session->perf_data, contents, sink);
    status_line_init(&collection.status, !session->options->quiet && !session->spooler);
    counters_add(&profile->counters, COUNTER_RUNS, 1);
    const char *ended_by;
    for (;;) {
        session->source->pump(session->source, &sink, session->signals,
                              time_to_wait_ms(&collection));
        if ((ended_by = attend_signals(&collection) ?: check_limits(&collection, monotonic_ns())))
            break;
        tend_snapshots(&collection, monotonic_ns());
        status_line_update(&collection.status, collection.samples + aggregator->samples[FATE_USED],
                           collection.branches + aggregator->tally.branches[FATE_USED]);
    }
    control_stop(session->control);
    session->source->finish(session->source, &sink);
    flush(&collection);
    control_close(TAKE(session->control));
    status_line_clear(&collection.status);
    collect_snapshot(&collection);
    if (session->spooler)
        write_piece(&collection);
    aggregator_finish(aggregator);
    profile_set_worth(profile, worth_so_far(&collection));
    session->samples = collection.samples;
    session->run.ended_by = ended_by;
    session->run.failed_at_once = session->launch.status && collection.wall_ms < FAILURE_AT_ONCE_MS;
}

void session_await_command(struct session *session)
{
    if (session->launch.pid)
        source_close(TAKE(session->source));
    while (!launch_attend(&session->launch))
        poll(&(struct pollfd){.fd = session->signals, .events = POLLIN}, 1, -1);
}

void session_deinit(struct session *session)
{
    publication_close(&session->publication);
    control_close(session->control);
    source_close(session->source);
    claim_release(&session->perf_data_claim);
    perf_writer_deinit(&session->perf_data);
    kernel_code_deinit(&session->kernel);
    target_deinit(&session->target);
    launch_deinit(&session->launch);
}
