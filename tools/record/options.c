#include "tools/record/options.h"

#include "aggregator/formats/fdata.h"
#include "aggregator/resolve/compilers/gcc_version.h"
#include "base/text.h"
#include "collector/lookahead/window/window.h"
#include "collector/perf_writer/perf_writer.h"
#include "collector/process/launch.h"
#include "collector/sources.h"
#include "elf/module.h"
#include "tools/common/values.h"

#include <argp.h>

const char *argp_program_version = "p2b-record " P2B_VERSION;

enum {
    OPTION_SOURCE = 256,
    OPTION_FORMAT,
    OPTION_GCC_VERSION,
    OPTION_BINARY,
    OPTION_APPEND,
    OPTION_DEBUG_DIR,
    OPTION_CHECK,
    OPTION_OVERHEAD,
    OPTION_DEPTH,
    OPTION_MAX_STOP,
    OPTION_CHILDREN,
    OPTION_CGROUP,
    OPTION_KERNEL,
    OPTION_VMLINUX,
    OPTION_TRACKER,
    OPTION_SNAPSHOT_EVERY,
    OPTION_MAX_MEMORY,
    OPTION_UNTIL_ENOUGH,
    OPTION_PERF_DATA,
    OPTION_CALL_GRAPH,
    OPTION_JSON,
};

static const struct argp_option OPTIONS[] = {
    {NULL, 0, NULL, 0, "What to record, if not PROGRAM:", 1},
    {"pid", 'p', "PID,...", 0, "Running processes, and what they start from now on", 0},
    {"children", OPTION_CHILDREN, NULL, 0, "With -p: also the descendants that they have already",
     0},
    {"cgroup", OPTION_CGROUP, "PATH", 0, "A cgroup and those below it", 0},
    {"all", 'a', NULL, 0, "All processes", 0},
    {"kernel", OPTION_KERNEL, NULL, 0, "The kernel code that any of these runs, not its user code",
     0},
    {"vmlinux", OPTION_VMLINUX, "FILE", 0, "The running kernel's file, if it is not found", 0},
    {NULL, 0, NULL, 0, "How long:", 2},
    {"duration", 'd', "SECONDS", 0, "Stop recording after this time", 0},
    {"until-enough", OPTION_UNTIL_ENOUGH, NULL, 0,
     "Stop recording once the profile is no longer thin", 0},
    {"snapshot-every", OPTION_SNAPSHOT_EVERY, "SECONDS", 0,
     "Write the profiles so far this often, as SIGUSR1 does", 0},
    {"max-memory", OPTION_MAX_MEMORY, "SIZE", 0,
     "Stop recording before the counts pass this (default 1G)", 0},
    {NULL, 0, NULL, 0, "Output:", 3},
    {"output", 'o', "DIR", 0, "Write profiles into DIR (default p2b-out)", 0},
    {"format", OPTION_FORMAT, "LIST", 0,
     "Any of fdata (default), preagg, llvm and gcc, with commas", 0},
    {"gcc-version", OPTION_GCC_VERSION, "N", 0,
     "Write for this GCC, not the one that built the binary", 0},
    {"call-graph", OPTION_CALL_GRAPH, NULL, 0, "Count by calling context too, for --format llvm",
     0},
    {"binary", OPTION_BINARY, "PATH", 0, "Write a profile for this file only; repeatable", 0},
    {"append", OPTION_APPEND, NULL, 0, "Add this run to what DIR holds", 0},
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0,
     "Look here for debug files, before /usr/lib/debug; repeatable", 0},
    {"perf-data", OPTION_PERF_DATA, "FILE", 0, "Also write the samples as a perf.data", 0},
    {"quiet", 'q', NULL, 0, "Print only errors, and warnings about files that were kept or moved",
     0},
    {NULL, 0, NULL, 0, "Sampling:", 4},
    {"source", OPTION_SOURCE, "NAME", 0, "auto (default), hardware, spe, lookahead or ip", 0},
    {"event", 'e', "EVENT", 0, "Hardware and ip: an event of the PMU, by name or as rCODE", 0},
    {"overhead", OPTION_OVERHEAD, "PERCENT", 0,
     "Look-ahead: the slowdown to allow (default 2, after a dense start for PROGRAM)", 0},
    {"max-stop", OPTION_MAX_STOP, "TIME", 0,
     "Look-ahead: the longest stop (default 1ms if attached at 2%, else up to 20ms)", 0},
    {"depth", OPTION_DEPTH, "N", 0, "Look-ahead: a fixed number of branches in each window", 0},
    {"freq", 'F', "HZ", 0, "Hardware and ip: samples a second, or 'max'", 0},
    {"count", 'c', "N", 0, "Hardware, spe and ip: events between samples", 0},
    {"tracker", OPTION_TRACKER, "NAME", 0,
     "Hardware and ip: follow mappings with auto (default), bpf or perf", 0},
    {NULL, 0, NULL, 0, "Information:", -1},
    {"check", OPTION_CHECK, NULL, 0, "Say what this machine and user can record", 0},
    {"json", OPTION_JSON, NULL, 0,
     "With --check: say it as JSON, with the details for a bug report", 0},
    {0},
};

static struct error *parse_depth(const char *text, uint64_t *depth)
{
    TRY(value_positive("--depth", text, depth));
    if (*depth < 2 || *depth > WINDOW_DEPTH_LIMIT)
        return error_new("--depth needs a number from 2 to %d, not %s", WINDOW_DEPTH_LIMIT, text);
    return NULL;
}

// A bare number could be meant in any of the units.
static struct error *parse_max_stop(const char *text, uint64_t *ns)
{
    char *unit;
    double time = strtod(text, &unit);
    unit += strspn(unit, " ");
    time *= strcmp(unit, "us") == 0 || strcmp(unit, "µs") == 0 ? 1e3
            : strcmp(unit, "ms") == 0                          ? 1e6
            : strcmp(unit, "s") == 0                           ? 1e9
                                                               : 0;
    if (!(time >= SHORTEST_MAX_STOP_NS && time <= 1e9))
        return error_new(
            "--max-stop needs a time from %dus to 1s with its unit, such as 500us or 2ms, not '%s'",
            SHORTEST_MAX_STOP_NS / 1000, text);
    *ns = (uint64_t)time;
    return NULL;
}

const char *options_unused_by(const struct options *options, enum source_kind kind)
{
    const struct source_options *source = &options->source;
    if (kind == SOURCE_LOOKAHEAD)
        return source->frequency ? "-F"
               : source->period  ? "-c"
               : source->event   ? "-e"
               : source->tracker ? "--tracker"
                                 : NULL;
    if (kind != SOURCE_HARDWARE && source->call_chains)
        return "--call-graph";
    if (kind == SOURCE_SPE && source->frequency)
        return "-F";
    return source->overhead_percent > 0 ? "--overhead"
           : source->depth              ? "--depth"
           : source->max_stop_ns        ? "--max-stop"
                                        : NULL;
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
    int targets = (options->pids.count > 0) + (options->cgroup != NULL) + options->all;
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

static struct error *check_combination(struct options *options)
{
    TRY(check_target(options));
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
    if (options->json && !options->check)
        return error_new("--json needs --check; a recording writes " SUMMARY_FILE_NAME);
    if (kind != SOURCE_AUTO && options_unused_by(options, kind))
        return error_new("%s does not apply to --source %s; use %s",
                         options_unused_by(options, kind), source_kind_name(kind),
                         kind == SOURCE_LOOKAHEAD ? "--overhead"
                         : kind == SOURCE_SPE     ? "-c"
                                                  : "-F or -c");
    if (options->source.call_chains && options->perf_data && kind != SOURCE_HARDWARE) {
        // A split window would have a chain for one part only.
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

// False if the option is not one of those that say what to record and for how long.
static bool parse_scope_option(struct options *options, int key, const char *value,
                               struct error **error)
{
    switch (key) {
    case 'p':
        *error = value_pids("-p", value, &options->pids);
        return true;
    case OPTION_CHILDREN:
        return options->with_children = true;
    case OPTION_CGROUP:
        if (options->cgroup)
            *error = error_new("--cgroup can be given once; name a cgroup above them all");
        options->cgroup = value;
        return true;
    case 'a':
        return options->all = true;
    case OPTION_KERNEL:
        return options->kernel = true;
    case OPTION_VMLINUX:
        options->vmlinux = value;
        return true;
    case 'd':
        *error = value_duration("-d", value, &options->duration_ns);
        return true;
    case OPTION_UNTIL_ENOUGH:
        return options->until_enough = true;
    case OPTION_SNAPSHOT_EVERY:
        *error = value_duration("--snapshot-every", value, &options->snapshot_interval_ns);
        return true;
    case OPTION_MAX_MEMORY:
        *error = value_size("--max-memory", value, &options->max_memory);
        return true;
    default:
        return false;
    }
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct options *options = state->input;
    AUTO_ERROR struct error *error = NULL;
    switch (key) {
    case 'o':
        options->output.directory = value;
        break;
    case OPTION_GCC_VERSION:
        error = gcc_version_parse(value, &options->output.compiler.gcc_version);
        break;
    case OPTION_FORMAT:
        error = format_set_parse(value, &options->output.formats);
        break;
    case OPTION_BINARY:
        error = add_binary(&options->output, value);
        break;
    case OPTION_PERF_DATA:
        options->perf_data = value;
        break;
    case OPTION_CALL_GRAPH:
        options->source.call_chains = true;
        break;
    case OPTION_APPEND:
        options->output.append = true;
        break;
    case OPTION_DEBUG_DIR:
        vector_push(&options->output.debug_directories, xstrdup(value));
        break;
    case 'q':
        options->quiet = true;
        break;
    case OPTION_SOURCE:
        error = source_kind_parse(value, &options->source.kind);
        break;
    case 'F':
        if (strcmp(value, "max") == 0)
            options->source.frequency = INT64_MAX;
        else
            error = value_positive("-F", value, &options->source.frequency);
        break;
    case 'c':
        error = value_positive("-c", value, &options->source.period);
        break;
    case OPTION_OVERHEAD:
        error = value_percentage("--overhead", value, &options->source.overhead_percent);
        break;
    case OPTION_DEPTH:
        error = parse_depth(value, &options->source.depth);
        break;
    case OPTION_MAX_STOP:
        error = parse_max_stop(value, &options->source.max_stop_ns);
        break;
    case OPTION_TRACKER:
        error = tracker_kind_parse(value, &options->source.tracker);
        break;
    case 'e':
        options->source.event = value;
        break;
    case OPTION_JSON:
        options->json = true;
        break;
    case OPTION_CHECK:
        options->check = true;
        break;
    case ARGP_KEY_ARG:
        // The program's own options are not ours, with or without "--".
        options->command = &state->argv[state->next - 1];
        state->next = state->argc;
        break;
    case ARGP_KEY_END:
        error = check_combination(options);
        break;
    default:
        if (!parse_scope_option(options, key, value, &error))
            return ARGP_ERR_UNKNOWN;
    }
    if (error) {
        AUTO_FREE char *message = text_printable(error->message);
        argp_error(state, "%s", message);
    }
    return 0;
}

void options_parse(struct options *options, int argc, char **argv)
{
    static const struct argp parser = {
        .options = OPTIONS,
        .parser = parse_option,
        .args_doc =
            "-- PROGRAM [ARG...]\n-p PID,... | --cgroup PATH | -a [-- PROGRAM [ARG...]]\n--check",
        .doc = "Run a program, or attach to one, and write the profiles that llvm-bolt, clang and "
               "GCC optimise "
               "it with.\v"
               "The exit status is the program's, except 125 if p2b-record fails, 126 if the "
               "program cannot be run and 127 if it is not found.",
    };
    *options = (struct options){.output.directory = "p2b-out", .max_memory = (size_t)1 << 30};
    argp_err_exit_status = EXIT_OUR_FAILURE;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, options);
}

void options_deinit(struct options *options)
{
    vector_each (image, &options->output.named)
        elf_image_close(*image);
    vector_free(&options->output.named);
    vector_free(&options->pids);
    string_list_free(&options->output.debug_directories);
}
