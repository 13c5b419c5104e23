#include "tools/optimize/judging/trial.h"

#include "base/clock.h"
#include "base/cpu_count.h"
#include "base/text.h"
#include "tools/optimize/running/files.h"
#include "tools/optimize/running/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    // Of the original, before an output that differs is blamed on the candidate.
    EXTRA_RUNS = 5,
};

struct run {
    const char *side; // in the names of its files
    bool is_candidate;
    struct substitution substitution;
    VECTOR(uint64_t) changed_at; // of each compared file, before the run
    VECTOR(struct transcript) outputs;
};

static void run_deinit(struct run *run)
{
    substitution_deinit(&run->substitution);
    vector_each (output, &run->outputs)
        transcript_deinit(output);
    vector_free(&run->outputs);
    vector_free(&run->changed_at);
}

void workload_deinit(struct workload *workload)
{
    vector_each (expectation, &workload->expectations)
        transcript_deinit(&expectation->common);
    vector_free(&workload->expectations);
}

const char *workload_output_name(const struct workload *workload, size_t index)
{
    if (index >= STREAMS)
        return workload->setting->compared_files->items[index - STREAMS];
    return index ? "stderr" : "stdout";
}

static char *stream_path(const char *directory, const char *side, size_t index)
{
    return xasprintf("%s/%s.%s", directory, side, index ? "stderr" : "stdout");
}

// 0 if there is no such file.
static uint64_t last_change_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? timespec_ns(status.st_ctim) : 0;
}

static struct error *open_stream(const struct workload *workload, const struct run *run,
                                 size_t index, int *fd)
{
    AUTO_FREE char *path = stream_path(workload->setting->scratch, run->side, index);
    // A process that an earlier run left behind may still hold the old file.
    unlink(path);
    *fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return *fd < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
}

static struct error *start(struct workload *workload, struct run *run, bool is_pinned,
                           struct child *child)
{
    AUTO_CLOSE int input = -1, output = -1, errors = -1;
    if (workload->takes_input)
        TRY(input_replay_open(workload->setting->replay, &input));
    TRY(open_stream(workload, run, 0, &output));
    TRY(open_stream(workload, run, 1, &errors));
    vector_each (path, workload->setting->compared_files)
        vector_push(&run->changed_at, last_change_of(*path));
    struct child_plan plan = {workload->argv, .input = input, .output = output, .errors = errors,
                              .is_pinned = is_pinned};
    substitution_apply(&run->substitution, &plan);
    workload->runs_left--;
    return child_start(child, &plan);
}

// A compared file that the run did not write counts as empty.
static struct error *read_outputs(const struct workload *workload, struct run *run)
{
    const struct trial_setting *setting = workload->setting;
    for (size_t i = 0; i < STREAMS + run->changed_at.count; i++) {
        vector_push(&run->outputs, (struct transcript){0});
        AUTO_FREE char *path = i < STREAMS ? stream_path(setting->scratch, run->side, i)
                                           : xstrdup(workload_output_name(workload, i));
        uint64_t changed_at = last_change_of(path);
        if (i < STREAMS || (changed_at && changed_at != run->changed_at.items[i - STREAMS]))
            TRY(transcript_read(&run->outputs.items[i], path, setting->ignored_lines));
    }
    return NULL;
}

// A candidate that takes this long is taken to hang.
static double time_limit(const struct workload *workload)
{
    return 10 + 10 * workload->seconds;
}

static struct error *run_alone(struct workload *workload, struct run *run, struct child *child)
{
    TRY(start(workload, run, false, child));
    TRY(children_wait(child, 1, run->is_candidate ? time_limit(workload) : 0));
    TRY(input_replay_end_run(workload->setting->replay));
    child->cpu_seconds += children_end_leftovers();
    return read_outputs(workload, run);
}

static bool ended_well(const struct workload *workload, const struct child *child)
{
    return !child->timed_out && child->status == W_EXITCODE(workload->setting->exit_status, 0);
}

static struct error *learn_from(struct workload *workload, const struct run *run,
                                const struct child *child)
{
    if (!ended_well(workload, child)) {
        AUTO_FREE char *log = stream_path(workload->setting->scratch, run->side, 1);
        AUTO_FREE char *end = child_describe_end(child);
        child_print_last_lines(log);
        return error_new("%s %s with copies of %s in place; it must work each time that it is run, "
                         "and must not rebuild or remove the program",
                         workload->title, end, run->substitution.variant->title);
    }
    workload->seconds = fmax(workload->seconds, child->wall_seconds);
    for (size_t i = 0; i < run->outputs.count; i++) {
        if (i == workload->expectations.count)
            vector_push(&workload->expectations, (struct expectation){0});
        expectation_add(&workload->expectations.items[i], &run->outputs.items[i]);
    }
    return NULL;
}

// The number of outputs if none differs.
static size_t first_difference(const struct workload *workload, const struct run *run)
{
    size_t i = 0;
    while (i < run->outputs.count &&
           expectation_is_met(&workload->expectations.items[i], &run->outputs.items[i]))
        i++;
    return i;
}

static struct error *keep_stream(const struct workload *workload, const char *side, size_t index,
                                 string_list *words)
{
    AUTO_FREE char *from = stream_path(workload->setting->scratch, side, index);
    AUTO_FREE char *to = stream_path(workload->setting->logs, side, index);
    vector_push(words, text_shell_word(to));
    return files_copy_to(from, to);
}

static struct error *describe_difference(const struct workload *workload, size_t index,
                                         char **failure)
{
    const char *name = workload_output_name(workload, index);
    if (index >= STREAMS) {
        *failure = xasprintf("%s wrote another %s", workload->title, name);
        return NULL;
    }
    AUTO(string_list_free) string_list kept = {0};
    TRY(keep_stream(workload, "original", index, &kept));
    TRY(keep_stream(workload, "new", index, &kept));
    *failure =
        xasprintf("the %s of %s differed; see diff %s %s, and give --ignore if only times differ",
                  name, workload->title, kept.items[0], kept.items[1]);
    return NULL;
}

static struct error *run_original(struct workload *workload, const struct variant *original)
{
    AUTO(run_deinit) struct run run = {.side = "original"};
    struct child child;
    TRY(substitution_begin(&run.substitution, original, workload->setting->scratch));
    TRY(run_alone(workload, &run, &child));
    return learn_from(workload, &run, &child);
}

// `original` is NULL if it cannot be run again.
static struct error *judge(struct workload *workload, const struct variant *original,
                           const struct run *candidate, struct trial_pair *pair)
{
    if (!ended_well(workload, &pair->candidate)) {
        AUTO_FREE char *log = stream_path(workload->setting->scratch, candidate->side, 1);
        AUTO_FREE char *end = child_describe_end(&pair->candidate);
        child_print_last_lines(log);
        pair->failure = xasprintf("%s %s", workload->title, end);
        return NULL;
    }
    size_t different;
    for (int extra = 0;
         (different = first_difference(workload, candidate)) < candidate->outputs.count; extra++) {
        if (!original || extra == EXTRA_RUNS || !workload->runs_left)
            return describe_difference(workload, different, &pair->failure);
        TRY(run_original(workload, original));
    }
    return NULL;
}

static struct error *run_both(struct workload *workload, struct run *original,
                              struct run *candidate, enum trial_order order,
                              struct trial_pair *pair)
{
    if (order == BOTH_AT_ONCE) {
        struct child children[2];
        TRY(start(workload, original, true, &children[0]));
        TRY(start(workload, candidate, true, &children[1]));
        TRY(children_wait(children, 2, (double)usable_cpu_count() * time_limit(workload)));
        const double negligible_share = 0.01;
        if (children_end_leftovers() > negligible_share * children[0].cpu_seconds &&
            !children[1].timed_out)
            return error_new("%s does not wait for all that it starts, so --race cannot tell which "
                             "version used that CPU time; leave out --race",
                             workload->title);
        pair->original = children[0];
        pair->candidate = children[1];
        TRY(read_outputs(workload, original));
        TRY(learn_from(workload, original, &pair->original));
        return read_outputs(workload, candidate);
    }
    if (order == CANDIDATE_FIRST)
        TRY(run_alone(workload, candidate, &pair->candidate));
    TRY(run_alone(workload, original, &pair->original));
    TRY(learn_from(workload, original, &pair->original));
    return order == ORIGINAL_FIRST ? run_alone(workload, candidate, &pair->candidate) : NULL;
}

struct error *trial_run_pair(struct workload *workload, struct contest contest,
                             enum trial_order order, struct trial_pair *pair, string_list *used)
{
    const char *scratch = workload->setting->scratch;
    AUTO(run_deinit) struct run original = {.side = "original"};
    AUTO(run_deinit) struct run candidate = {.side = "new", .is_candidate = true};
    // The copy that is made last is the warmer one, so that too follows the order of the runs.
    if (order == CANDIDATE_FIRST)
        TRY(substitution_begin(&candidate.substitution, contest.candidate, scratch));
    TRY(substitution_begin(&original.substitution, contest.original, scratch));
    if (order != CANDIDATE_FIRST)
        TRY(substitution_begin(&candidate.substitution, contest.candidate, scratch));

    AUTO(watch_deinit) struct watch watch = {.fd = -1};
    for (size_t i = 0; used && i < candidate.substitution.copies.count; i++)
        TRY(watch_add(&watch, candidate.substitution.copies.items[i]));
    TRY(run_both(workload, &original, &candidate, order, pair));
    for (size_t i = 0; i < watch.files.count; i++) {
        if (watch_saw(&watch, i))
            string_set_add(used, contest.candidate->replacements.items[i].file);
    }
    return judge(workload, contest.original, &candidate, pair);
}

void trial_pair_deinit(struct trial_pair *pair)
{
    free(pair->failure);
}

static bool has_varied(const struct workload *workload)
{
    vector_each (expectation, &workload->expectations) {
        if (expectation->varies[DIGEST_BYTES])
            return true;
    }
    return false;
}

struct error *trial_learn(struct workload *workload, const struct variant *original)
{
    const int fewest_runs = 3;
    for (int runs = 0; runs < fewest_runs + (has_varied(workload) ? EXTRA_RUNS : 0); runs++)
        TRY(run_original(workload, original));
    return NULL;
}

struct error *trial_check(struct workload *workload, const struct variant *candidate,
                          struct trial_pair *pair)
{
    AUTO(run_deinit) struct run run = {.side = "new", .is_candidate = true};
    TRY(substitution_begin(&run.substitution, candidate, workload->setting->scratch));
    TRY(run_alone(workload, &run, &pair->candidate));
    return judge(workload, NULL, &run, pair);
}
