#include "tools/convert/options.h"

#include "tools/common/arguments.h"
#include "tools/common/values.h"

#define YAML_ADVICE                                                                                \
    "YAML needs BOLT's own view of the code; write .fdata, then run llvm-bolt BINARY -data "       \
    "FILE.fdata -w FILE.yaml -o /dev/null"

// Values that are parsed once all are known.
struct texts {
    string_list inputs, formats, operands;
    const char *pid, *max_samples, *jobs, *profile_format;
};

static void texts_deinit(struct texts *texts)
{
    string_list_free(&texts->inputs);
    string_list_free(&texts->formats);
    string_list_free(&texts->operands);
}

static struct error *read_words(struct options *options, struct texts *texts, char **argv)
{
    struct input_options *input = &options->input;
    const struct argument arguments[] = {
        {"p perfdata", "FILE,...", "Inputs of any kind, or - for standard input; repeatable",
         .list = &texts->inputs},
        {"o output", "FILE|DIR", "Where to write; a directory if no BINARY is named",
         .text = &options->output},
        {"format", "LIST", "Any of fdata (default), preagg and p2b, with commas",
         .list = &texts->formats},
        {"summary", "FILE", "Write what was read and dropped, as JSON", .text = &options->summary},
        {"heatmap", "FILE", "Write BOLT's heat map and its tables", .text = &options->heatmap},
        {"show-density", NULL, "Print the profile's density", .flag = &options->show_density},
        {"ba basic-events nl", NULL, "Use plain samples, even if there are branch stacks",
         .flag = &input->reading.plain},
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
        {"perfdata-jobs", "N", "Read this many inputs at once (default 4)", .text = &texts->jobs},
        {"q quiet", NULL, "Print errors and warnings about the input only",
         .flag = &options->quiet},
        {.names = "pa strict allow-stripped aggregate-only ignore-interrupt-lbr time-aggr "
                  "bolt-info parse-mem-profile filter-mem-profile"},
        {.names = "v profile-density-threshold profile-density-cutoff-hot", .value = "N"},
        {"profile-format", "fdata", .text = &texts->profile_format},
        {"w", "FILE", .refusal = YAML_ADVICE},
        {"itrace", "OPTIONS",
         .refusal = "p2b does not decode traces; give the output of perf inject --itrace=OPTIONS"},
        {"spe", .refusal = "p2b does not decode SPE; give the text of perf script "
                           "--show-mmap-events -F pid,brstack --itrace=bl"},
        {"impute-trace-fall-through",
         .refusal = "p2b guesses no ranges; give llvm-bolt --infer-fall-throughs instead"},
        {0},
    };
    const struct command_line command = {
        "p2b-convert -p INPUT -o FILE BINARY\n       p2b-convert -p INPUT -o DIR",
        "Turn perf.data, perf script, pre-aggregated, .p2b and .fdata files into profiles for "
        "llvm-bolt.\n"
        "It takes the options of perf2bolt, with one dash or two.",
        arguments};
    return arguments_parse(&command, argv, &texts->operands);
}

// A file whose name has a comma is itself.
static void add_paths(const char *list, string_list *paths)
{
    AUTO_FREE char *copy = xstrdup(list);
    const char *separator = access(list, F_OK) == 0 ? "" : ",";
    for (char *rest = copy, *path; (path = strsep(&rest, separator));) {
        if (*path)
            vector_push(paths, xstrdup(path));
    }
}

static struct error *parse_formats(struct options *options, const string_list *lists)
{
    vector_each (list, lists) {
        for (char *rest = *list, *name; (name = strsep(&rest, ","));) {
            if (strcmp(name, "p2b") == 0)
                options->writes_raw = true;
            else
                TRY(error_append(format_set_parse(name, &options->formats), ", p2b"));
        }
    }
    if (lists->count || !options->output)
        return NULL;
    const char *extension = strrchr(options->output, '.');
    options->writes_raw = extension && strcmp(extension, ".p2b") == 0;
    options->formats = options->writes_raw ? 0 : FORMAT_FDATA;
    return NULL;
}

// In perf2bolt a 0 means all, or as many as there are.
static struct error *parse_number(const char *option, const char *text, uint64_t limit,
                                  uint64_t *value)
{
    if (!text || strcmp(text, "0") == 0)
        return NULL;
    TRY(value_positive(option, text, value));
    return *value > limit ? error_new("%s is too large: %s", option, text) : NULL;
}

struct error *options_parse(struct options *options, char **argv)
{
    AUTO(texts_deinit) struct texts texts = {0};
    TRY(read_words(options, &texts, argv));
    uint64_t pid = 0, jobs = 0;
    TRY(parse_number("--pid", texts.pid, INT32_MAX, &pid));
    TRY(parse_number("--perfdata-jobs", texts.jobs, 1024, &jobs));
    TRY(parse_number("--max-samples", texts.max_samples, UINT64_MAX,
                     &options->input.reading.max_samples));
    options->input.reading.pid = (pid_t)pid;
    options->input.jobs = jobs;
    TRY(parse_formats(options, &texts.formats));
    vector_each (list, &texts.inputs)
        add_paths(*list, &options->paths);

    if (texts.profile_format && strcmp(texts.profile_format, "fdata") != 0)
        return error_new("--profile-format=%s: " YAML_ADVICE, texts.profile_format);
    if (texts.operands.count > 1)
        return error_new("name one binary, not %zu; inputs each need -p, and with no binary -o DIR "
                         "gets profiles of all",
                         texts.operands.count);
    if (texts.operands.count)
        options->input.binary = TAKE(texts.operands.items[0]);
    if (!options->paths.count)
        return error_new("no input; try p2b-convert -p perf.data -o app.fdata ./app");
    if (options->output ? !*options->output : !options->heatmap && !options->summary)
        return error_new("no output; name one with -o");
    if ((options->heatmap || options->show_density) && !options->input.binary)
        return error_new("--heatmap and --show-density are of one binary; name it");
    return NULL;
}

void options_deinit(struct options *options)
{
    string_list_free(&options->paths);
    free((char *)options->input.binary);
    input_options_deinit(&options->input);
}
