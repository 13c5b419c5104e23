#include "tools/optimize/rewriting.h"

#include "aggregator/formats/bolt.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/json.h"
#include "aggregator/formats/yaml.h"
#include "base/output_file.h"
#include "tools/common/advice.h"
#include "tools/optimize/build_id_stamp.h"
#include "tools/optimize/running/files.h"
#include "tools/optimize/running/progress.h"
#include "tools/optimize/stale_match.h"

#include <fcntl.h>

#define LOSS_THAT_MATTERS 0.2
#define INSTALLING INSTALLING_BOLT ", or name it with --bolt"

struct error *rewriting_find_bolt(struct job *job)
{
    AUTO_FREE char *usual_name = bolt_program_name();
    const char *name = job->options->bolt ?: usual_name;
    AUTO_FREE char *path = files_find_program(name);
    if (!path)
        return error_new("%s was not found; " INSTALLING, name);
    // Under another name, the same file is another tool.
    job->bolt.path = xstrdup(name);
    int ends[2];
    char text[512] = "";
    if (pipe2(ends, O_CLOEXEC) == 0) {
        AUTO_CLOSE int reader = ends[0];
        struct child child;
        struct error *error =
            child_start(&child, &(struct child_plan){(char *[]){job->bolt.path, "--version", NULL},
                                                     .input = -1, .output = ends[1], .errors = -1});
        close(ends[1]);
        TRY(error ?: children_wait(&child, 1, 10));
        if (read(reader, text, sizeof text - 1) < 0)
            *text = '\0';
    }
    const char *version = strstr(text, "LLVM version ");
    job->bolt.version = version ? (int)strtol(version + strlen("LLVM version "), NULL, 10) : 0;
    if (job->bolt.version < OLDEST_BOLT)
        return error_new("%s is not llvm-bolt %d or later; " INSTALLING, name, OLDEST_BOLT);
    return NULL;
}

static struct error *run_for_yaml(char *const *argv, const char *log)
{
    return child_run_tool("llvm-bolt", argv, NULL, log);
}

static struct error *write_profile(const struct job *job, const struct chosen *chosen,
                                   const char *path)
{
    if (chosen->stored_yaml)
        return files_copy_to(chosen->stored_yaml, path);
    struct binary_result *result = chosen->result;
    AUTO(resolved_binary_deinit) struct resolved_binary resolved = {0};
    const char *problem = resolved_binary_init(&resolved, result, &(string_list){0}, 1)
                              ? bolt_profile_objection(&resolved)
                              : result->problem;
    if (problem)
        return error_new("no profile for %s: %s", result->path, problem);
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    if (chosen->is_stale) {
        progress_set("reading the earlier build, %s, with llvm-bolt", result->path);
        TRY(error_prefix(yaml_write(file.stream, &resolved, job->bolt.path, run_for_yaml),
                         "no profile from the earlier build, %s: ", result->path));
    } else {
        fdata_write(file.stream, &resolved);
    }
    return output_file_commit(&file);
}

static bool has_same_name(const char *flag, const char *other)
{
    flag += strspn(flag, "-");
    other += strspn(other, "-");
    size_t length = strcspn(flag, "=");
    return length == strcspn(other, "=") && strncmp(flag, other, length) == 0;
}

// llvm-bolt refuses an option that is given twice.
static void add_unless_overridden(string_list *flags, const char *flag, const string_list *theirs)
{
    vector_each (other, theirs) {
        if (has_same_name(flag, *other))
            return;
    }
    vector_push(flags, xstrdup(flag));
}

static struct error *check_bolt_matches(const struct job *job, const struct chosen *chosen)
{
    if (chosen->is_stale && job->bolt.version < FIRST_BOLT_WITH_STALE_MATCHING)
        return error_new("the profile is of an earlier build of %s, which needs llvm-bolt %d or "
                         "later; " INSTALLING,
                         chosen->path, FIRST_BOLT_WITH_STALE_MATCHING);
    return NULL;
}

static void choose_flags(const struct job *job, const struct chosen *chosen, string_list *flags)
{
    const string_list *theirs = &job->options->bolt_options;
    struct binary_result original = *chosen->result;
    original.has_relocations = chosen->traits.has_relocations;
    original.translated = false;
    original.symbols = SYMBOLS_OWN;
    AUTO_FREE char *for_profile = bolt_flags_for_version(&original, job->bolt.version);
    // With the translation table, a recording of the result serves for a later round.
    AUTO_FREE char *all = xasprintf("%s --enable-bat -v=1 %s%s", for_profile,
                                    chosen->is_stale ? "-infer-stale-profile" : "-report-stale",
                                    chosen->traits.has_debug_info ? " -update-debug-sections" : "");
    for (char *rest = all, *flag; (flag = strsep(&rest, " "));) {
        if (*flag)
            add_unless_overridden(flags, flag, theirs);
    }
    vector_each (flag, theirs)
        vector_push(flags, xstrdup(*flag));
}

static void say_what_limits_it(const struct chosen *chosen, const char *shown,
                               const char *shortfall)
{
    const struct binary_result *result = chosen->result;
    progress_clear();
    advice_warn_of_mismatches(result);
    if (shortfall)
        progress_warn("the profile of %s is %s", shown, shortfall);
    if (!result->branches)
        progress_say(
            "note: %s has plain samples only, so only its functions are ordered; expect 1 to 4%%",
            shown);
}

static struct error *report_match(const char *given, const char *used, const char *shown,
                                  json_t *row)
{
    struct stale_match match;
    TRY(stale_match_measure(given, used, &match));
    json_object_set_new(row, "stale",
                        json_pack("{sf sf sf}", "exact", match.exact, "inferred", match.inferred,
                                  "lost", match.lost));
    progress_say("the profile is of an earlier build of %s: %.1f%% of its weight matched exactly, "
                 "%.1f%% was inferred, and %.1f%% was lost",
                 shown, 100 * match.exact, 100 * match.inferred, 100 * match.lost);
    if (match.lost > LOSS_THAT_MATTERS)
        progress_warn("%s has changed too much for this profile; record the present build", shown);
    return NULL;
}

struct error *rewriting_run(const struct job *job, const struct chosen *chosen, const char *output,
                            const char *log, json_t *row)
{
    AUTO_FREE char *shown = job_shown_path(chosen->path), *used = xasprintf("%s.used", output);
    AUTO_FREE char *profile =
        xasprintf("%s%s", output, (chosen->is_stale ? YAML_FORMAT : FDATA_FORMAT).extension);
    TRY(check_bolt_matches(job, chosen));
    TRY(write_profile(job, chosen, profile));
    AUTO_FREE char *shortfall = advice_on_shortfall(chosen->result);
    say_what_limits_it(chosen, shown, shortfall);

    AUTO(string_list_free) string_list argv = {0};
    const char *const start[] = {job->bolt.path, chosen->path, "-data", profile, "-o", output};
    for (size_t i = 0; i < COUNT_OF(start); i++)
        vector_push(&argv, xstrdup(start[i]));
    choose_flags(job, chosen, &argv);
    json_t *flags = json_array();
    for (size_t i = COUNT_OF(start); i < argv.count; i++)
        json_array_append_new(flags, json_text(argv.items[i]));
    if (chosen->is_stale)
        vector_push(&argv, xasprintf("-w=%s", used));
    vector_push(&argv, NULL);
    json_object_update_new(row, json_pack("{sb so so so}", "enough", !shortfall, "shortfall",
                                          json_text(shortfall), "bolt_flags", flags, "log",
                                          json_text(log)));

    progress_set("optimising %s with llvm-bolt", shown);
    struct error *error = child_run_tool("llvm-bolt", argv.items, NULL, log);
    AUTO_FREE char *shown_log = job_shown_path(log);
    if (error && !error->code)
        return error_append(error,
                            " on %s; %s has its messages, and --bolt-option changes its flags",
                            shown, shown_log);
    TRY(error);
    if (chosen->is_stale)
        TRY(report_match(profile, used, shown, row));
    return build_id_stamp(output);
}
