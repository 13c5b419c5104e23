#include "tools/convert/options.h"

#include "aggregator/formats/fdata.h"
#include "aggregator/formats/llvm_binary.h"
#include "aggregator/formats/llvm_text.h"
#include "aggregator/formats/yaml.h"
#include "aggregator/resolve/compilers/gcc_version.h"
#include "base/text.h"
#include "tools/common/arguments.h"

#include <inttypes.h>

// Values that are parsed once all are known.
struct texts {
    string_list inputs, unsymbolized, formats, functions;
    const char *pid, *max_samples, *jobs, *profile_format, *binary, *gcc_version;
    bool uses_offsets, counts_from_first_segment, merges_cold_contexts, shows_mappings;
    bool lists_symbols, preinlines, nests;
};

static void texts_deinit(struct texts *texts)
{
    string_list_free(&texts->inputs);
    string_list_free(&texts->unsymbolized);
    string_list_free(&texts->functions);
    string_list_free(&texts->formats);
}

static struct error *parse_by(const struct argument *arguments, char **argv)
{
    const struct command_line command = {
        DIALECT_LLVM,
        "p2b-convert -p INPUT -o FILE BINARY\n  or:  p2b-convert -p INPUT -o DIR\n  or:  "
        "p2b-convert --compact DIR",
        "Turn perf.data, perf script, pre-aggregated, .p2b and .fdata files into profiles for "
        "llvm-bolt, clang, GCC and Go.\n"
        "It takes the options of perf2bolt and llvm-profgen, with one dash or two.\n"
        "The default format is fdata; or extbinary as p2b-profgen, and else llvm with --binary.",
        arguments};
    return arguments_parse(&command, argv);
}

// NOLINTNEXTLINE(readability-function-size): it is one table, in the order of --help.
static struct error *read_words(struct options *options, struct texts *texts, char **argv)
{
    struct input_options *input = &options->input;
    AUTO_FREE char *names = format_names();
    AUTO_FREE char *formats = xasprintf("Any of %s and p2b, with commas", names);
    const struct argument arguments[] = {
        {"p perfdata pd", "FILE,...", "Inputs of any kind, or - for standard input; repeatable",
         .list = &texts->inputs},
        {"perfscript ps", "FILE,...", "The same", .list = &texts->inputs},
        {"o output", "FILE|DIR", "Where to write; a directory if no BINARY is named",
         .text = &options->output},
        {"format", "LIST", formats, .list = &texts->formats},
        {"gcc-version", "N", "Write for this GCC, not the one that built the binary",
         .text = &texts->gcc_version},
        {"summary", "FILE", "Write what was read and dropped, as JSON", .text = &options->summary},
        {"heatmap", "FILE", "Write BOLT's heat map and its tables", .text = &options->heatmap},
        {"show-density", NULL, "Print the profile's density", .flag = &options->show_density},
        {"ba basic-events nl", NULL,
         "Use plain samples, even beside stacks; also -nl, --basic-events",
         .flag = &input->reading.plain},
        {"spe", NULL, "Insist on an Arm SPE trace in each perf.data",
         .flag = &input->reading.needs_spe},
        {"event", "NAME", "Count this event, not the most useful one",
         .text = &input->reading.event},
        {"pid", "PID", "Count this process only", .text = &texts->pid},
        {"max-samples", "N", "Count only the first N samples of each input",
         .text = &texts->max_samples},
        {"kernel", NULL, "Count kernel code, as is done if BINARY is a vmlinux",
         .flag = &input->reading.kernel},
        {"ignore-build-id", NULL, "Match BINARY by name if its build ID is not there",
         .flag = &input->ignore_build_id},
        {"search", "DIR", "Look here and below for binaries; repeatable",
         .list = &input->search_directories},
        {"debug-dir", "DIR", "Look here for debug files; repeatable",
         .list = &input->debug_directories},
        FLEET_ARGUMENTS(&input->fleet),
        {"compact", "DIR", "Only replace the pieces below DIR with one file for each day",
         .text = &options->compacted},
        {"perfdata-jobs", "N", "Read, count and decode on this many threads (default 4)",
         .text = &texts->jobs},
        {"max-memory", "SIZE", "Refuse an input whose counts need more (default 4G)",
         .size = &input->reading.max_memory},
        {"q quiet", NULL, "Print errors and warnings about the input only",
         .flag = &options->quiet},
        {"binary", "FILE", "BINARY, with llvm as the default format", .text = &texts->binary},
        {"debug-binary", "FILE", "The debug file of BINARY", .text = &input->debug_file},
        {"dwp", "FILE", "The package of its split DWARF", .text = &input->package},
        {"ignore-stack-samples", NULL, "Leave out calling contexts",
         .flag = &options->compiler.ignores_contexts},
        {"csprof-merge-cold-context", NULL,
         "With =0 and no pre-inliner, keep the contexts that are cold",
         .flag = &texts->merges_cold_contexts},
        {"use-dwarf-correlation", NULL, "Go by lines, even if there are pseudo probes",
         .flag = &options->compiler.ignores_probes},
        {"unsymbolized-profile up", "FILE", "Read llvm-profgen's ranges and branches; repeatable",
         .list = &texts->unsymbolized},
        {"skip-symbolization", NULL, "Write those", .flag = &options->writes_unsymbolized},
        {"use-offset", NULL, "With =0, those have link addresses", .flag = &texts->uses_offsets},
        {"use-first-loadable-segment-as-base", NULL, "Those count from the first segment",
         .flag = &texts->counts_from_first_segment},
        {"show-mmap-events", NULL, "Print the executable mappings that are read",
         .flag = &texts->shows_mappings},
        {"show-disassembly-only", NULL, "Print the code of BINARY, and convert nothing",
         .flag = &options->listing.is_wanted},
        {"disassemble-functions", "NAME,...", "Of these functions only", .list = &texts->functions},
        {"show-source-locations", NULL, "With each instruction's position",
         .flag = &options->listing.source_locations},
        {"show-canonical-fname", NULL, "With names as profiles have them",
         .flag = &options->listing.canonical_names},
        {"csspgo-preinliner", NULL, "With =0, write each context, and leave inlining to clang",
         .flag = &texts->preinlines},
        {"gen-cs-nested-profile", NULL, "With =0, write the contexts to inline each by itself",
         .flag = &texts->nests},
        {"use-md5", NULL, "In extbinary, give functions by the hashes of their names",
         .flag = &options->compiler.hashes_names},
        {"populate-profile-symbol-list", NULL, "With =0, extbinary does not mark functions as cold",
         .flag = &texts->lists_symbols},
        {.names = "show-detailed-warning"},
        {.names = "pa strict allow-stripped aggregate-only ignore-interrupt-lbr time-aggr "
                  "bolt-info parse-mem-profile filter-mem-profile"},
        {.names = "v profile-density-threshold profile-density-cutoff-hot", .value = "N"},
        {"profile-format", "NAME", "perf2bolt's fdata, preagg or yaml",
         .text = &texts->profile_format},
        {"w yaml-output", "FILE", "Write YAML too, to this file", .text = &options->yaml},
        {"itrace", "OPTIONS",
         .refusal = "p2b decodes no traces but SPE's, which needs no option; give the output of "
                    "perf inject --itrace=OPTIONS"},
        {"impute-trace-fall-through",
         .refusal = "p2b guesses no ranges; give llvm-bolt --infer-fall-throughs instead"},
        {0},
    };
    return parse_by(arguments, argv);
}

// Splits `list` at commas, unless the whole of it names an existing file.
static void add_paths(const char *list, string_list *paths)
{
    AUTO_FREE char *copy = xstrdup(list);
    const char *separator = access(list, F_OK) == 0 ? "" : ",";
    for (char *rest = copy, *path; (path = strsep(&rest, separator));) {
        if (*path)
            vector_push(paths, xstrdup(path));
    }
}

static struct error *parse_formats(struct options *options, const string_list *lists,
                                   format_set usual)
{
    vector_each (list, lists) {
        for (char *rest = *list, *name; (name = strsep(&rest, ","));) {
            if (strcmp(name, "p2b") == 0)
                options->writes_raw = true;
            else if (strcmp(name, "text") == 0)
                options->formats |= format_bit(&LLVM_TEXT_FORMAT);
            else if (strcmp(name, "binary") == 0)
                return error_new("--format=binary is LLVM's older binary format; use extbinary");
            else
                TRY(format_set_parse(name, &options->formats));
        }
    }
    if (lists->count || !options->output)
        return NULL;
    const char *extension = strrchr(options->output, '.');
    options->writes_raw = extension && strcmp(extension, ".p2b") == 0;
    options->formats = options->writes_raw ? 0 : usual;
    return NULL;
}

static struct error *add_profile_format(struct texts *texts)
{
    const char *name = texts->profile_format;
    if (!name)
        return NULL;
    if (strcmp(name, "fdata") != 0 && strcmp(name, "preagg") != 0 && strcmp(name, "yaml") != 0)
        return error_new("--profile-format=%s: choose fdata, preagg or yaml", name);
    // fdata is perf2bolt's default, and so asks for nothing.
    if (strcmp(name, "fdata") != 0)
        vector_push(&texts->formats, xstrdup(name));
    return NULL;
}

// Leaves `*value` at its default for "0", which perf2bolt takes to mean no limit.
static struct error *parse_number(const char *option, const char *text, uint64_t limit,
                                  uint64_t *value)
{
    if (!text || strcmp(text, "0") == 0)
        return NULL;
    TRY(value_positive(option, text, value));
    return *value > limit ? error_new("%s is too large: %s", option, text) : NULL;
}

static void print_mapping(const struct event *event)
{
    AUTO_FREE char *path = text_printable(event->map.path);
    printf("Mmap: Binary %s loaded at 0x%" PRIx64 ": \n", path, event->map.start.v);
}

static struct error *settle_binary(struct options *options, const struct texts *texts,
                                   char **operands)
{
    size_t count = texts->binary != NULL;
    for (char **operand = operands; *operand; operand++)
        count++;
    if (count > 1)
        return error_new("name one binary, not %zu; inputs each need -p, and with no binary -o DIR "
                         "gets profiles of all",
                         count);
    options->input.binary = texts->binary ?: *operands;
    const struct {
        const char *name;
        bool is_given;
    } need_binary[] = {
        {"--heatmap", options->heatmap},
        {"--show-density", options->show_density},
        {"-w", options->yaml},
        {"--debug-binary", options->input.debug_file},
        {"--dwp", options->input.package},
        {"--unsymbolized-profile", texts->unsymbolized.count},
        {"--skip-symbolization", options->writes_unsymbolized},
        {"--show-disassembly-only", options->listing.is_wanted},
    };
    for (size_t i = 0; !count && i < COUNT_OF(need_binary); i++) {
        if (need_binary[i].is_given)
            return error_new("%s is of one binary; name it", need_binary[i].name);
    }
    return NULL;
}

static struct error *settle_profgen_options(struct options *options, struct texts *texts)
{
    struct reading_options *reading = &options->input.reading;
    if (texts->unsymbolized.count && texts->inputs.count)
        return error_new("--unsymbolized-profile cannot be mixed with other inputs; convert it to "
                         "a .p2b first");
    if (options->writes_unsymbolized && options->formats != format_bit(&LLVM_TEXT_FORMAT))
        return error_new(
            "--skip-symbolization takes the place of the llvm format; ask for no other");
    vector_each (list, &texts->unsymbolized)
        add_paths(*list, &options->paths);
    vector_each (list, &texts->functions) {
        for (char *rest = *list, *name; (name = strsep(&rest, ","));)
            vector_push(&options->listing.functions, xstrdup(name));
    }
    reading->is_unsymbolized = texts->unsymbolized.count;
    reading->unsymbolized_base =
        texts->counts_from_first_segment ? BASE_FIRST_SEGMENT : BASE_FIRST_CODE_PAGE;
    if (!texts->uses_offsets)
        reading->unsymbolized_base = BASE_ZERO;
    reading->call_chains = (format_set_has_contexts(options->formats) || options->writes_raw) &&
                           !options->compiler.ignores_contexts;
    reading->on_mapping = texts->shows_mappings ? print_mapping : NULL;
    options->compiler.omits_symbol_list = !texts->lists_symbols;
    options->compiler.skips_preinliner = !texts->preinlines;
    options->compiler.keeps_contexts_apart = !texts->nests;
    options->compiler.keeps_cold_contexts = !texts->merges_cold_contexts;
    options->compiler.debug_directories = &options->input.debug_directories;
    return NULL;
}

// The default format follows the program's name, or else whether llvm-profgen's options were used.
static format_set default_format(const char *program, const struct options *options,
                                 const struct texts *texts)
{
    const char *name = basename(program);
    if (strstr(name, "perf2bolt"))
        return format_bit(&FDATA_FORMAT);
    if (strstr(name, "profgen") && !options->writes_unsymbolized)
        return format_bit(&LLVM_BINARY_FORMAT);
    return format_bit(texts->binary || options->writes_unsymbolized ? &LLVM_TEXT_FORMAT
                                                                    : &FDATA_FORMAT);
}

struct error *options_parse(struct options *options, char **argv)
{
    AUTO(texts_deinit)
    struct texts texts = {.uses_offsets = true,
                          .merges_cold_contexts = true,
                          .lists_symbols = true,
                          .preinlines = true,
                          .nests = true};
    TRY(read_words(options, &texts, argv));
    uint64_t pid = 0, jobs = 0;
    TRY(parse_number("--pid", texts.pid, INT32_MAX, &pid));
    TRY(parse_number("--perfdata-jobs", texts.jobs, 1024, &jobs));
    TRY(parse_number("--max-samples", texts.max_samples, UINT64_MAX,
                     &options->input.reading.max_samples));
    if (texts.gcc_version)
        TRY(gcc_version_parse(texts.gcc_version, &options->compiler.gcc_version));
    options->input.reading.pid = (pid_t)pid;
    options->input.jobs = jobs;
    TRY(add_profile_format(&texts));
    TRY(parse_formats(options, &texts.formats, default_format(argv[0], options, &texts)));
    if (options->yaml && options->formats & format_bit(&YAML_FORMAT))
        return error_new("YAML is asked for twice, as the format of -o and with -w; leave one out");
    if (options->yaml)
        TRY(format_set_parse(YAML_FORMAT.name, &options->formats));
    vector_each (list, &texts.inputs)
        add_paths(*list, &options->paths);

    TRY(settle_binary(options, &texts, argv + 1));
    TRY(settle_profgen_options(options, &texts));
    if (options->listing.is_wanted)
        return NULL;
    const struct fleet_choice *fleet = &options->input.fleet;
    if (options->compacted)
        return options->paths.count || options->output || options->input.binary || fleet->since ||
                       fleet->until || fleet->labels.count
                   ? error_new("--compact takes all of a directory in place; give it alone")
                   : NULL;
    options->input.takes_earlier_build = !options->heatmap && !options->writes_unsymbolized &&
                                         !options->writes_raw &&
                                         format_set_outlives_build(options->formats);
    if (!options->paths.count)
        return error_new("no input; try p2b-convert -p perf.data -o app.fdata ./app");
    if (options->output ? !*options->output
                        : options->yaml || (!options->heatmap && !options->summary))
        return error_new("no output; name one with -o");
    return NULL;
}

void options_deinit(struct options *options)
{
    string_list_free(&options->paths);
    string_list_free(&options->listing.functions);
    input_options_deinit(&options->input);
}
