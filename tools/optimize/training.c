#include "tools/optimize/training.h"

#include "aggregator/formats/json.h"
#include "aggregator/model/counter_names.h"
#include "base/clock.h"
#include "tools/common/console.h"
#include "tools/optimize/running/files.h"
#include "tools/optimize/running/progress.h"
#include "tools/optimize/running/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/wait.h>

enum {
    // With this many samples, or runs, and nothing to optimise, more would not help.
    SAMPLES_TO_GIVE_UP = 200,
    RUNS_TO_GIVE_UP = 50,
};

struct recording {
    bool has_contexts, is_hurried;
};

// `substitution` may be NULL.
static struct error *record_once(struct job *job, const char *directory, struct recording how,
                                 const struct substitution *substitution)
{
    AUTO_FREE char *recorder = files_own_tool("p2b-record");
    AUTO_VECTOR VECTOR(char *) argv = {0};
    char *const start[] = {recorder, "--quiet", "--append", "--output", (char *)directory};
    for (size_t i = 0; i < COUNT_OF(start); i++)
        vector_push(&argv, start[i]);
    if (how.has_contexts)
        vector_push(&argv, "--call-graph");
    if (how.is_hurried)
        vector_push(&argv, "--overhead=100");
    vector_each (option, &job->options->record_options)
        vector_push(&argv, *option);
    vector_push(&argv, "--");
    for (char *const *word = job->command.argv; *word; word++)
        vector_push(&argv, *word);
    vector_push(&argv, NULL);

    AUTO_FREE char *log = xasprintf("%s/training.stderr", job->scratch);
    AUTO_FREE char *output_path = xasprintf("%s/training.stdout", job->scratch);
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC;
    AUTO_CLOSE int input = -1, output = open(output_path, flags, 0600),
                   errors = open(log, flags, 0600);
    if (output < 0 || errors < 0)
        return error_errno(errno, "cannot write in %s", job->scratch);
    TRY(input_replay_open(&job->replay, &input));
    struct child_plan plan = {argv.items, .input = input, .output = output, .errors = errors};
    if (substitution)
        substitution_apply(substitution, &plan);
    struct child child;
    job->command.runs_left--;
    TRY(child_start(&child, &plan));
    TRY(children_wait(&child, 1, 0));
    TRY(input_replay_end_run(&job->replay));
    children_end_leftovers();
    if (child.status == W_EXITCODE(job->options->exit_status, 0))
        return NULL;
    struct stat status;
    child_print_last_lines(fstat(errors, &status) == 0 && status.st_size ? log : output_path);
    AUTO_FREE char *end = child_describe_end(&child);
    bool may_be_meant = WIFEXITED(child.status) && WEXITSTATUS(child.status) < 125;
    return error_new("the training run %s%s", end,
                     may_be_meant ? "; if a good run does so, give --exit-status" : "");
}

// A command that never runs a named file would otherwise be repeated until the time is up.
static struct error *record_first(struct job *job, const char *directory, struct recording how)
{
    AUTO(watch_deinit) struct watch watch = {.fd = -1};
    vector_each (path, &job->named)
        TRY(watch_add(&watch, *path));
    TRY(record_once(job, directory, how, NULL));
    for (size_t i = 0; i < job->named.count; i++) {
        if (!watch_saw(&watch, i))
            return error_new("the command never runs %s; train with one that does",
                             job->named.items[i]);
    }
    return NULL;
}

static bool is_hopeless(const struct selection *selection, uint64_t runs)
{
    uint64_t samples =
        counters_get(&selection->inputs.loaded.profile.counters, COUNTER_SAMPLES_USED);
    return !selection->chosen.count && (samples >= SAMPLES_TO_GIVE_UP || runs >= RUNS_TO_GIVE_UP);
}

// Slowing a run down for three times the windows is quicker than three runs. The default pace is
// already the densest for the first moments, and so for a short run.
static bool should_hurry(const struct selection *selection, double runs_to_go, uint64_t run_ns)
{
    return isfinite(runs_to_go) && runs_to_go > 1 && run_ns > NS_PER_SECOND &&
           selection_is_by_lookahead(selection);
}

struct error *training_run(struct job *job, const char *directory, enum training_kind kind,
                           struct selection *selection)
{
    bool only_finds_binaries = kind == TRAIN_TO_FIND_BINARIES;
    struct recording how = {.has_contexts = kind == TRAIN_WITH_CONTEXTS};
    uint64_t started_at = monotonic_ns(), runs = 0;
    job->training_started_at = clock_ns(CLOCK_REALTIME_COARSE);
    // Without a test, the check takes two runs of the command.
    uint64_t reserve = job->options->test ? 0 : 2;
    double shortfall = INFINITY;
    for (bool goes_on = true; goes_on;) {
        if (isfinite(shortfall))
            progress_set("training, run %" PRIu64 " of about %.0f", runs + 1,
                         ceil((double)runs * shortfall));
        else
            progress_set("training, run %" PRIu64, runs + 1);
        how.is_hurried = runs && should_hurry(selection, (double)runs * (shortfall - 1),
                                              (monotonic_ns() - started_at) / runs);
        TRY(runs++ ? record_once(job, directory, how, NULL) : record_first(job, directory, how));
        selection_deinit(selection);
        TRY(selection_read(selection, job, directory));
        shortfall = selection_shortfall(selection, job);
        bool is_done = only_finds_binaries ? isfinite(shortfall) : shortfall <= 1;
        // A short command may need a few runs for its first samples.
        bool has_time =
            monotonic_ns() - started_at < job->options->train_ns || !selection->chosen.count;
        goes_on = !is_done && has_time && !is_hopeless(selection, runs) &&
                  job->command.runs_left > reserve;
    }
    TRY(selection_require(selection, job));
    if (only_finds_binaries)
        return NULL;
    double seconds = (double)(monotonic_ns() - started_at) / 1e9;
    job_report(job, "training",
               json_pack("{so sf sb}", "runs", json_count(runs), "seconds", seconds, "converged",
                         shortfall <= 1));
    progress_say("trained on %" PRIu64 " run%s, in %.1f s", runs, runs == 1 ? "" : "s", seconds);
    return NULL;
}

struct error *training_record_variant(struct job *job, const char *directory,
                                      const struct variant *variant)
{
    AUTO(substitution_deinit) struct substitution substitution = {0};
    TRY(substitution_begin(&substitution, variant, job->scratch));
    progress_set("recording %s", variant->title);
    return record_once(job, directory, (struct recording){0}, &substitution);
}

struct error *training_keep(struct job *job, const char *directory)
{
    AUTO(profile_clear) struct profile profile = {0};
    AUTO(result_list_free) result_list results = {0};
    TRY(publish_add_stored(&(struct publish_options){.directory = directory}, &profile));
    // --record-option may have asked for more formats.
    AUTO_FREE char *summary_path = xasprintf("%s/" SUMMARY_FILE_NAME, directory);
    AUTO_CLOSE int summary = open(summary_path, O_RDONLY | O_CLOEXEC);
    AUTO(earlier_summary_free) earlier_summary rows = {0};
    bool run_failed;
    summary_read(summary, &rows, &run_failed);
    vector_each (row, &rows)
        job->publishing.formats |= format_set_of_files(&row->result.files);
    const struct run_description run = {.command = job->command.argv,
                                        .target = "recording",
                                        .source = "p2b",
                                        .reason = "recorded by p2b-optimize"};
    struct error *error = publish(&job->publication, &run, &profile, &results);
    progress_clear();
    console_warn_of_each(&job->publication.warnings);
    return error;
}
