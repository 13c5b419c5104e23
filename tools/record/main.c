#include "aggregator/aggregator.h"
#include "base/clock.h"
#include "collector/launch/launch.h"
#include "tools/record/check.h"
#include "tools/record/console.h"
#include "tools/record/options.h"
#include "tools/record/report.h"

#include <errno.h>
#include <sys/wait.h>

enum {
    DRAIN_INTERVAL_MS = 100
};

static void collect(const struct options *options, struct launch *launch, struct source *source,
                    struct profile *profile)
{
    struct aggregator aggregator;
    aggregator_init(&aggregator, profile, true);
    struct event_sink sink = aggregator_sink(&aggregator);
    struct status_line status;
    status_line_init(&status, !options->quiet);
    uint64_t started_at = monotonic_ns();
    do {
        source->pump(source, &sink, launch->signals, DRAIN_INTERVAL_MS);
        status_line_update(&status, aggregator.samples[FATE_USED], aggregator.branches[FATE_USED]);
    } while (!launch_attend(launch));
    source->finish(source, &sink);
    status_line_clear(&status);
    aggregator_finish(&aggregator);
    counters_add(&profile->counters, "runs", 1);
    counters_add(&profile->counters, "wall_ms", (monotonic_ns() - started_at) / NS_PER_MS);
}

static bool write_and_report(const struct options *options, const struct source *source,
                             struct profile *profile)
{
    struct run_description run = {options->command, source_kind_name(source->kind), source->event,
                                  source->reason};
    AUTO(result_list_free) result_list results = {0};
    if (console_error(publish(&options->output, &run, profile, &results)))
        return false;
    bool missing = report_missing_profiles(options, &results);
    bool written = false;
    vector_each (result, &results)
        written = written || result->files.count;
    if (!options->quiet && (written || !missing))
        report_run(options, profile, &results);
    return !missing;
}

// Returns a status as waitpid() gives it.
static int record(const struct options *options)
{
    AUTO(launch_deinit) struct launch launch = {0};
    AUTO(source_cleanup) struct source *source = NULL;
    if (console_error(publish_check(&options->output)) ||
        console_error(launch_prepare(&launch, options->command)) ||
        console_error(source_open(&options->source, launch.pid, &source)))
        return W_EXITCODE(EXIT_OUR_FAILURE, 0);
    if (!options->quiet)
        console_say("source %s: %s, %s (%s)", source_kind_name(source->kind),
                    source_kind_description(source->kind), source->event, source->reason);
    if (!options->quiet && options_unused_by(options, source->kind))
        console_say("note: %s has no effect on this source; see --help",
                    options_unused_by(options, source->kind));

    struct error *error = launch_release(&launch);
    int code = error && error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (console_error(error))
        return W_EXITCODE(code, 0);

    AUTO(profile_clear) struct profile profile = {0};
    collect(options, &launch, source, &profile);
    bool succeeded = write_and_report(options, source, &profile);
    // The program's own failure is the more important one to pass on.
    return succeeded || launch.status ? launch.status : W_EXITCODE(EXIT_OUR_FAILURE, 0);
}

int main(int argc, char **argv)
{
    launch_reserve_standard_descriptors();
    struct options options;
    options_parse(&options, argc, argv);
    int status = options.check
                     ? W_EXITCODE(check_machine(&options.source) ? 0 : EXIT_OUR_FAILURE, 0)
                     : record(&options);
    options_deinit(&options);
    launch_exit_like(status);
}
