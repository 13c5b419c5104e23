#include "tools/optimize/options.h"

#include "base/clock.h"
#include "tools/common/arguments.h"

#include <errno.h>

// Values that take more than a number's parser.
struct texts {
    const char *exit_status, *ignore, *required_gain;
};

static struct error *read_words(struct options *options, struct texts *texts, char **argv)
{
    const struct argument arguments[] = {
        {"", .help = "What to optimise:"},
        {"binary", "FILE",
         "Only this executable or library, even if it is the system's; repeatable",
         .list = &options->binaries},
        {"build", "COMMAND", "First rebuild with a profile, by this shell command",
         .text = &options->build},
        {"bolt", "FILE", "The llvm-bolt to use", .text = &options->bolt},
        {"bolt-option", "OPTION", "For llvm-bolt, in place of ours of that name; repeatable",
         .list = &options->bolt_options},
        {"", .help = "Training:"},
        {"runs", "N", "Run COMMAND at most this often, for any purpose",
         .positive = &options->runs},
        {"train-time", "SECONDS", "Start no training run after this time (default 120)",
         .duration_ns = &options->train_ns},
        {"profile", "DIR", "Do not train, but use this directory or file",
         .text = &options->profile},
        {"search", "DIR", "Look here for the earlier build that such a profile is of; repeatable",
         .list = &options->search_directories},
        FLEET_ARGUMENTS(&options->fleet),
        {"record-option", "OPTION", "For p2b-record; repeatable", .list = &options->record_options},
        {"", .help = "Checking and timing:"},
        {"test", "COMMAND", "Check this shell command too, and time it instead",
         .text = &options->test},
        {"exit-status", "N", "The status of a good run (default 0)", .text = &texts->exit_status},
        {"compare", "FILE", "Also compare this file, which the command writes; repeatable",
         .list = &options->compared_files},
        {"ignore", "REGEX", "Do not compare the lines that match", .text = &texts->ignore},
        {"measure-time", "SECONDS", "Time each step for at most this long (default 120)",
         .duration_ns = &options->measure_ns},
        {"race", NULL, "Run both versions at once on one CPU, and compare CPU times",
         .flag = &options->races},
        {"no-measure", NULL, "Check, but do not time", .flag = &options->skips_timing},
        {"require-gain", "PERCENT", "Exit with 3 unless the whole interval lies above this",
         .text = &texts->required_gain},
        {"", .help = "Output:"},
        {"o output", "FILE|DIR/", "Where to write (default NAME.bolt, beside each original)",
         .text = &options->output},
        {"keep", "DIR", "Keep the profile and the logs here (default p2b-out)",
         .text = &options->keep},
        {"html", "FILE", "Record the new version too, and write a page that compares them",
         .text = &options->page},
        {"json", NULL, "Print all results as JSON", .flag = &options->json},
        {"q quiet", NULL, "Print only warnings and errors", .flag = &options->quiet},
        {0},
    };
    const struct command_line command = {
        DIALECT_GNU,
        "p2b-optimize [OPTION...] -- COMMAND [ARG...]\n"
        "  or:  p2b-optimize [OPTION...] --profile DIR --binary FILE",
        "Profile a command, optimise the programs that it runs with llvm-bolt, check that they "
        "still\n"
        "do the same, and say how much faster they are. COMMAND is run many times. The exit "
        "status\n"
        "is 2 if a new binary failed the check, 3 if it is slower or lacks the required gain, and "
        "1\n"
        "for any other failure.",
        arguments};
    return arguments_parse(&command, argv);
}

static struct error *parse_texts(struct options *options, const struct texts *texts)
{
    char *end;
    if (texts->exit_status) {
        long status = strtol(texts->exit_status, &end, 10);
        if (*end || end == texts->exit_status || status < 0 || status > 255)
            return error_new("--exit-status needs a number from 0 to 255, not '%s'",
                             texts->exit_status);
        options->exit_status = (int)status;
    }
    if ((options->requires_gain = texts->required_gain)) {
        options->required_gain = strtod(texts->required_gain, &end);
        if ((*end && strcmp(end, "%") != 0) || end == texts->required_gain ||
            !(options->required_gain >= 0))
            return error_new("--require-gain needs a percentage of 0 or more, not '%s'",
                             texts->required_gain);
    }
    int code = texts->ignore ? regcomp(&options->ignored_lines, texts->ignore, REG_EXTENDED) : 0;
    if (code) {
        char reason[200];
        regerror(code, &options->ignored_lines, reason, sizeof reason);
        return error_new("--ignore needs an extended regular expression: %s", reason);
    }
    options->ignores_lines = texts->ignore;
    return NULL;
}

static struct error *check_combination(const struct options *options)
{
    if (!options->command && !(options->profile && options->binaries.count))
        return error_new("no command to run; try p2b-optimize -- ./app");
    vector_each (directory, &options->search_directories) {
        if (access(*directory, R_OK) < 0)
            return error_errno(errno, "--search %s", *directory);
    }
    if (!options->profile &&
        (options->fleet.since || options->fleet.until || options->fleet.labels.count))
        return error_new("--since, --until and --label choose among the pieces of --profile");
    if (options->build && (!options->command || options->runs != UINT64_MAX))
        return error_new("--build needs a command to train with, and no limit of --runs");
    if (options->page && (!options->command || options->runs != UINT64_MAX))
        return error_new("--html needs a command to record, and no limit of --runs");
    if (options->skips_timing && (options->requires_gain || options->races))
        return error_new("--no-measure rules out --require-gain and --race; give one or the other");
    if (options->races && options->compared_files.count)
        return error_new(
            "with --race both versions would write the file of --compare at once; leave one out");
    if ((options->output && !*options->output) || !*options->keep)
        return error_new("-o and --keep each need a name");
    return NULL;
}

struct error *options_parse(struct options *options, char **argv)
{
    *options = (struct options){.keep = "p2b-out",
                                .runs = UINT64_MAX,
                                .train_ns = 120 * NS_PER_SECOND,
                                .measure_ns = 120 * NS_PER_SECOND};
    struct texts texts = {0};
    TRY(read_words(options, &texts, argv));
    options->command = argv[1] ? argv + 1 : NULL;
    TRY(parse_texts(options, &texts));
    return check_combination(options);
}

void options_deinit(struct options *options)
{
    string_list_free(&options->binaries);
    string_list_free(&options->fleet.labels);
    string_list_free(&options->search_directories);
    string_list_free(&options->record_options);
    string_list_free(&options->bolt_options);
    string_list_free(&options->compared_files);
    if (options->ignores_lines)
        regfree(&options->ignored_lines);
}
