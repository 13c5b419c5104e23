#include "tools/record/options.h"

#include "aggregator/formats/fdata.h"
#include "aggregator/resolve/compilers/gcc_version.h"
#include "collector/lookahead/window/window.h"
#include "collector/perf_writer/perf_writer.h"
#include "collector/sources.h"
#include "elf/module.h"
#include "tools/common/arguments.h"

#include <inttypes.h>

static const char DEFAULT_DIRECTORY[] = "p2b-out";

// Option values that are parsed after the whole command line is read.
struct texts {
    string_list cgroups, formats, binaries;
    const char *gcc_version, *source, *tracker, *frequency, *max_stop;
};

static void texts_deinit(struct texts *texts)
{
    string_list_free(&texts->cgroups);
    string_list_free(&texts->formats);
    string_list_free(&texts->binaries);
}

// NOLINTNEXTLINE(readability-function-size): it is one table, in the order of --help.
static struct error *read_words(struct options *options, struct texts *texts, char **argv)
{
    struct source_options *source = &options->source;
    struct publish_options *output = &options->output;
    struct spool_options *spool = &options->spool;
    AUTO_FREE char *names = format_names();
    AUTO_FREE char *formats = xasprintf("Any of %s, with commas (default fdata)", names);
    const struct argument arguments[] = {
        {"", .help = "What to record, if not PROGRAM:"},
        {"p pid", "PID,...", "Running processes, and what they start from now on",
         .pids = &options->pids},
        {"children", NULL, "With -p: also the descendants that they have already",
         .flag = &options->with_children},
        {"cgroup", "PATH", "A cgroup and those below it; with --spool, a pattern, and repeatable",
         .list = &texts->cgroups},
        {"a all", NULL, "All processes", .flag = &options->all},
        {"kernel", NULL, "The kernel code that any of these runs, not its user code",
         .flag = &options->kernel},
        {"vmlinux", "FILE", "The running kernel's file, if it is not found",
         .text = &options->vmlinux},
        {"", .help = "How long:"},
        {"d duration", "SECONDS", "Stop recording after this time",
         .duration_ns = &options->duration_ns},
        {"until-enough", NULL, "Stop recording once the profile is no longer thin",
         .flag = &options->until_enough},
        {"snapshot-every", "SECONDS", "Write the profiles so far this often, as SIGUSR1 does",
         .duration_ns = &options->snapshot_interval_ns},
        {"max-memory", "SIZE", "Stop recording before the counts pass this (default 1G)",
         .size = &options->max_memory},
        {"", .help = "Output:"},
        {"o output", "DIR", "Write profiles into DIR (default p2b-out)",
         .text = &output->directory},
        {"format", "LIST", formats, .list = &texts->formats},
        {"gcc-version", "N", "Write for this GCC, not the one that built the binary",
         .text = &texts->gcc_version},
        {"call-graph", NULL, "Count by calling context too, for LLVM's formats and pprof",
         .flag = &source->call_chains},
        {"binary", "PATH", "Write a profile for this file only; repeatable",
         .list = &texts->binaries},
        {"append", NULL, "Add this run to what DIR holds", .flag = &output->append},
        {"debug-dir", "DIR", "Look here for debug files, before /usr/lib/debug; repeatable",
         .list = &output->debug_directories},
        {"perf-data", "FILE", "Also write the samples as a perf.data", .text = &options->perf_data},
        {"q quiet", NULL, "Print only errors, and warnings about files that were kept or moved",
         .flag = &options->quiet},
        {"", .help = "Fleets:"},
        {"spool", "DIR", "Write no profiles, but a piece for each interval (default 10m)",
         .text = &spool->directory},
        {"spool-limit", "SIZE", "Drop the oldest pieces beyond this (default 256M)",
         .size = &spool->limit},
        {"duty", "TIME/TIME", "Record for so long in each period, as 10s/10m",
         .text = &spool->duty},
        {"pod-label", "KEY=VALUE", "Record the pods that have this label; repeatable",
         .list = &spool->selector.pod_labels},
        {"pods", "FILE", "This node's pods, as kubectl prints them in JSON", .text = &spool->pods},
        {"label", "KEY=VALUE", "Give each piece this label; repeatable", .list = &spool->labels},
        {"metrics", "FILE", "Write Prometheus's counters here (default DIR/p2b.prom)",
         .text = &spool->metrics},
        {"", .help = "Sampling:"},
        {"source", "NAME", "auto (default), hardware, spe, lookahead or ip",
         .text = &texts->source},
        {"e event", "EVENT", "Hardware and ip: an event of the PMU, by name or as rCODE",
         .text = &source->event},
        {"overhead", "PERCENT",
         "Look-ahead: the slowdown to allow (default 2, after a dense start for PROGRAM)",
         .percentage = &source->overhead_percent},
        {"max-stop", "TIME",
         "Look-ahead: the longest stop (default 1ms if attached at 2%, else up to 20ms)",
         .text = &texts->max_stop},
        {"depth", "N", "Look-ahead: a fixed number of branches in each window",
         .positive = &source->depth},
        {"F freq", "HZ", "Hardware and ip: samples a second, or 'max'", .text = &texts->frequency},
        {"c count", "N", "Hardware, spe and ip: events between samples",
         .positive = &source->period},
        {"tracker", "NAME", "Hardware and ip: follow mappings with auto (default), bpf or perf",
         .text = &texts->tracker},
        {"", .help = "Information:"},
        {"check", NULL, "Say what this machine and user can record", .flag = &options->check},
        {"deep", NULL, "With --check: score each source on a workload whose counts are known",
         .flag = &options->deep},
        {"json", NULL, "With --check: say it as JSON, with the details for a bug report",
         .flag = &options->json},
        {0},
    };
    const struct command_line command = {
        DIALECT_GNU,
        "p2b-record [OPTION...] -- PROGRAM [ARG...]\n"
        "  or:  p2b-record [OPTION...] -p PID,... | --cgroup PATH | -a [-- PROGRAM [ARG...]]\n"
        "  or:  p2b-record [OPTION...] --check [--deep]",
        "Run a program, or attach to one, and write the profiles that llvm-bolt, clang and GCC\n"
        "optimise it with. The exit status is the program's, except 125 if p2b-record fails, 126\n"
        "if the program cannot be run and 127 if it is not found.",
        arguments};
    return arguments_parse(&command, argv);
}

const char *options_unused_by(const struct options *options, enum source_kind kind)
{
    const struct source_options *source = &options->source;
    bool is_lookahead = kind == SOURCE_LOOKAHEAD;
    const struct {
        const char *name;
        bool is_given, applies;
    } uses[] = {
        {"--call-graph", source->call_chains, is_lookahead || kind == SOURCE_HARDWARE},
        {"-F", source->frequency, !is_lookahead && kind != SOURCE_SPE},
        {"-c", source->period, !is_lookahead},
        {"-e", source->event, !is_lookahead},
        {"--tracker", source->tracker, !is_lookahead},
        {"--overhead", source->overhead_percent > 0, is_lookahead},
        {"--depth", source->depth, is_lookahead},
        {"--max-stop", source->max_stop_ns, is_lookahead},
    };
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        if (uses[i].is_given && !uses[i].applies)
            return uses[i].name;
    }
    return NULL;
}

static struct error *add_binary(struct publish_options *output, const char *path)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    struct elf_image *image = NULL;
    TRY(error_append(error_prefix(elf_image_open(resolved ?: path, &image), "--binary: "),
                     "; name an executable or a shared library"));
    struct error *error = module_link_if_needed(&image);
    vector_push(&output->named, image);
    return error;
}

static struct error *check_target(const struct options *options)
{
    int targets = (options->pids.count > 0) + (options->cgroup != NULL) + options->all +
                  selector_is_set(&options->spool.selector);
    if (targets > 1)
        return error_new("-p, --cgroup and -a each say what to record; give one of them");
    if (!targets && !options->command && !options->check)
        return error_new("no program to run; try p2b-record -- ./app, or p2b-record -p PID");
    if (options->check && (options->command || targets || options->kernel))
        return error_new("--check runs no program and records nothing; give one or the other");
    if (options->with_children && !options->pids.count)
        return error_new("--children needs -p; other targets have all their children anyway");
    if (options->vmlinux && !options->kernel)
        return error_new("--vmlinux needs --kernel");
    vector_each (named, &options->output.named) {
        if (options->kernel && !(*named)->origin)
            return error_new(
                "with --kernel, --binary names a module; for the kernel itself, use --vmlinux");
        if (!options->kernel && (*named)->origin)
            return error_new("%s is a module; add --kernel", (*named)->path);
    }
    if (options->kernel && options->source.tracker)
        return error_new("--tracker follows user code, and does not apply to --kernel");
    return NULL;
}

static struct error *check_spooling(struct options *options)
{
    const struct publish_options *output = &options->output;
    if (output->directory != DEFAULT_DIRECTORY || output->formats || output->named.count ||
        output->append || options->perf_data || options->until_enough)
        return error_new("--spool writes pieces only, so -o, --format, --binary, --append, "
                         "--perf-data and --until-enough do not apply; p2b-convert makes profiles "
                         "from the pieces");
    if (options->command && (options->spool.duty || selector_is_set(&options->spool.selector)))
        return error_new("--duty, --cgroup and --pod-label run no program with --spool; end the "
                         "recording with -d or a signal");
    options->snapshot_interval_ns = options->snapshot_interval_ns ?: DEFAULT_PIECE_NS;
    return NULL;
}

static struct error *check_combination(struct options *options)
{
    TRY(spool_options_settle(&options->spool));
    TRY(check_target(options));
    if (options->spool.directory)
        TRY(check_spooling(options));
    if (options->source.frequency && options->source.period)
        return error_new("-F and -c both set the rate; give one of them");
    enum source_kind kind = options->source.kind;
    if (kind == SOURCE_LOOKAHEAD && options->source.tracker)
        return error_new("--tracker does not apply to --source lookahead, which reads the mappings "
                         "for each window; leave it out");
    if ((kind == SOURCE_IP || kind == SOURCE_SPE) && options->source.call_chains)
        return error_new(
            "--call-graph needs branch stacks, and --source %s has none; use another source",
            source_kind_name(kind));
    if (options->deep && !options->check)
        return error_new("--deep needs --check");
    if (options->json && !options->check)
        return error_new("--json needs --check; a recording writes " SUMMARY_FILE_NAME);
    const char *perf_rate_options = kind == SOURCE_SPE ? "-c" : "-F or -c";
    if (kind != SOURCE_AUTO && options_unused_by(options, kind))
        return error_new("%s does not apply to --source %s; use %s",
                         options_unused_by(options, kind), source_kind_name(kind),
                         kind == SOURCE_LOOKAHEAD ? "--overhead" : perf_rate_options);
    if (options->source.call_chains && options->perf_data && kind != SOURCE_HARDWARE) {
        // A deeper window is split into several samples, and only one would have the call chain.
        if (options->source.depth > PERF_WRITER_DEPTH)
            return error_new("with --call-graph, --perf-data holds windows of up to %d branches; "
                             "lower --depth",
                             PERF_WRITER_DEPTH);
        options->source.deepest = PERF_WRITER_DEPTH;
    }
    if (!*options->output.directory)
        return error_new("-o needs the name of a directory");
    if (!options->output.formats)
        options->output.formats = format_bit(&FDATA_FORMAT);
    return NULL;
}

static struct error *parse_sampling(struct source_options *source, const struct texts *texts)
{
    if (texts->source)
        TRY(source_kind_parse(texts->source, &source->kind));
    if (texts->tracker)
        TRY(tracker_kind_parse(texts->tracker, &source->tracker));
    if (texts->frequency && strcmp(texts->frequency, "max") == 0)
        source->frequency = INT64_MAX;
    else if (texts->frequency)
        TRY(value_positive("-F", texts->frequency, &source->frequency));
    if (source->depth == 1 || source->depth > WINDOW_DEPTH_LIMIT)
        return error_new("--depth needs a number from 2 to %d, not %" PRIu64, WINDOW_DEPTH_LIMIT,
                         source->depth);
    if (!texts->max_stop)
        return NULL;
    double ns = value_with_time_unit(texts->max_stop);
    if (!(ns >= SHORTEST_MAX_STOP_NS && ns <= 1e9))
        return error_new(
            "--max-stop needs a time from %dus to 1s with its unit, such as 500us or 2ms, not '%s'",
            SHORTEST_MAX_STOP_NS / 1000, texts->max_stop);
    source->max_stop_ns = (uint64_t)ns;
    return NULL;
}

struct error *options_parse(struct options *options, char **argv)
{
    *options =
        (struct options){.output.directory = DEFAULT_DIRECTORY, .max_memory = (size_t)1 << 30};
    AUTO(texts_deinit) struct texts texts = {0};
    TRY(read_words(options, &texts, argv));
    options->command = argv[1] ? argv + 1 : NULL;
    if (options->spool.directory) {
        options->spool.selector.patterns = texts.cgroups;
        texts.cgroups = (string_list){0};
    }
    if (texts.cgroups.count > 1)
        return error_new("--cgroup can be given once; name a cgroup above them all");
    options->cgroup = texts.cgroups.count ? TAKE(texts.cgroups.items[0]) : NULL;
    TRY(parse_sampling(&options->source, &texts));
    if (texts.gcc_version)
        TRY(gcc_version_parse(texts.gcc_version, &options->output.compiler.gcc_version));
    vector_each (list, &texts.formats)
        TRY(format_set_parse(*list, &options->output.formats));
    vector_each (path, &texts.binaries)
        TRY(add_binary(&options->output, *path));
    return check_combination(options);
}

void options_deinit(struct options *options)
{
    vector_each (image, &options->output.named)
        elf_image_close(*image);
    vector_free(&options->output.named);
    vector_free(&options->pids);
    free(options->cgroup);
    spool_options_deinit(&options->spool);
    string_list_free(&options->output.debug_directories);
}
