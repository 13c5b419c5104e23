#include "aggregator/formats/json.h"
#include "base/text.h"
#include "collector/process/launch.h"
#include "tools/common/console.h"
#include "tools/optimize/bolt_step.h"
#include "tools/optimize/compiler_step.h"
#include "tools/optimize/destination.h"
#include "tools/optimize/rewriting.h"
#include "tools/optimize/running/files.h"
#include "tools/optimize/running/progress.h"
#include "tools/optimize/training.h"

#include <errno.h>
#include <inttypes.h>

const char console_program[] = "p2b-optimize";

// All that can be known before anything is run.
static struct error *check_first(struct job *job)
{
    const struct options *options = job->options;
    TRY(rewriting_find_bolt(job));
    json_object_set_new(
        job->report, "bolt",
        json_pack("{so si}", "program", json_text(job->bolt.path), "version", job->bolt.version));
    if (options->page)
        TRY(inputs_check_output(&(string_list){0}, options->page, OUTPUT_OTHER));
    if (options->requires_gain && !options->test &&
        (!options->command || options->runs <= 2 + 2 * FEWEST_PAIRS))
        return error_new(
            "--require-gain needs something to time; give --test, or a command and more --runs");
    if (options->build)
        return NULL;
    TRY(eligibility_check_job(job));
    const char *first = job->named.count ? job->named.items[0] : job->program;
    AUTO_FREE char *destination = first ? destination_of(options, first, true) : NULL;
    return first ? destination_check(destination, first) : NULL;
}

static void note_relocations(const char *path)
{
    struct binary_traits traits = {.has_relocations = true};
    error_free(eligibility_check(path, &traits));
    bolt_step_note_relocations(path, traits);
}

static void announce(const struct job *job)
{
    const struct options *options = job->options;
    AUTO_FREE char *name = options->command ? text_shell_word(options->command[0]) : NULL;
    const char *test = options->test ? ", and the test many times" : "";
    if (options->build)
        progress_say(
            "this builds several times, and runs %s many times%s, with all their side effects",
            name, test);
    else if (name && options->runs == UINT64_MAX)
        progress_say("this runs %s many times%s, with all its side effects; --runs 1 forbids that",
                     name, test);
    else if (name && options->runs > 1)
        progress_say("this runs %s up to %" PRIu64 " times%s, with all its side effects", name,
                     options->runs, test);
    else if (name && !options->profile)
        progress_say("this runs %s once%s", name, test);
    else if (options->test)
        progress_say("this runs the test many times, with all its side effects");
    if (options->build && (!getenv("CFLAGS") || !getenv("CXXFLAGS")))
        progress_say("note: where CFLAGS or CXXFLAGS is not set, it starts from -O2");
    vector_each (path, &job->named)
        note_relocations(*path);
    if (job->program)
        note_relocations(job->program);
}

static struct error *write_page(struct job *job, const char *before, const struct bolt_step *bolt)
{
    AUTO_FREE char *after = xasprintf("%s/after", job->scratch),
                   *log = xasprintf("%s/page", job->scratch);
    TRY(training_record_variant(job, after, &bolt->optimised));
    AUTO(string_list_free) string_list argv = {0};
    vector_push(&argv, files_own_tool("p2b-report"));
    vector_push(&argv, xasprintf("--html=%s", job->options->page));
    vector_push(&argv, xasprintf("--search=%s/bolt", job->scratch));
    vector_each (bolt_log, &bolt->logs)
        vector_push(&argv, xasprintf("--bolt-log=%s", *bolt_log));
    const char *const rest[] = {"--diff", "--", before, after};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        vector_push(&argv, xstrdup(rest[i]));
    vector_push(&argv, NULL);
    TRY(child_run_tool("p2b-report", argv.items, NULL, log));
    progress_say("wrote %s", job->options->page);
    return NULL;
}

// Gains that were measured at different times cannot just be multiplied.
static struct error *judge_both_steps(struct step *both, struct job *job,
                                      const struct compiler_step *compiler,
                                      const struct bolt_step *bolt)
{
    AUTO(variant_deinit)
    struct variant first = {.title = "the first build"}, last = {.title = "both steps together"};
    vector_each (replacement, &compiler->first_build.replacements)
        variant_add(&first, replacement->path, replacement->file);
    vector_each (replacement, &bolt->optimised.replacements) {
        variant_add(&last, replacement->path, replacement->file);
        variant_add(&first, replacement->path, replacement->path);
    }
    vector_each (replacement, &first.replacements)
        variant_add(&last, replacement->path, replacement->path);
    TRY(step_judge(both, job, (struct contest){&first, &last}));
    step_report(both, job, last.title);
    return NULL;
}

// `whole` is the step that leads from the first build to the result.
static int status_of(struct job *job, const struct step *whole, const struct bolt_step *bolt)
{
    const struct options *options = job->options;
    const struct verdict *verdict = &whole->verdict;
    if (whole->outcome == OUTCOME_GOOD && verdict_is_faster(verdict))
        json_object_set_new(job->report, "gain",
                            json_pack("{sf sf sf}", "percent", verdict->gain.estimate, "low",
                                      verdict->gain.low, "high", verdict->gain.high));
    if (bolt->some_failed_check || bolt->step.outcome == OUTCOME_FAILED_CHECK)
        return OUTCOME_FAILED_CHECK;
    if (bolt->some_failed_bolt)
        return EXIT_FAILURE;
    if (whole->outcome == OUTCOME_GOOD && options->requires_gain &&
        !(verdict->pairs && verdict->gain.low > options->required_gain)) {
        progress_warn("a gain of more than %g%% was required, and was not measured",
                      options->required_gain);
        return OUTCOME_TOO_SLOW;
    }
    return (int)whole->outcome;
}

static struct error *optimize(struct job *job, int *status)
{
    const struct options *options = job->options;
    TRY(check_first(job));
    TRY(job_open(job));
    announce(job);
    AUTO(compiler_step_deinit) struct compiler_step compiler = {0};
    if (options->build)
        TRY(compiler_step_run(&compiler, job));

    AUTO(selection_deinit) struct selection selection = {0};
    bool trains = options->build || !options->profile;
    AUTO_FREE char *profile =
        trains ? xasprintf("%s/before", job->scratch) : xstrdup(options->profile);
    if (trains) {
        TRY(training_run(job, profile, TRAIN_PLAINLY, &selection));
        TRY(training_keep(job, profile));
    } else {
        TRY(selection_read(&selection, job, profile));
        TRY(selection_require(&selection, job));
    }
    AUTO(bolt_step_deinit) struct bolt_step bolt = {0};
    TRY(bolt_step_run(&bolt, job, &selection));

    AUTO(step_deinit) struct step both = {.name = "both"};
    const struct step *whole = &bolt.step;
    if (options->build && compiler.step.outcome == OUTCOME_GOOD) {
        whole = bolt.step.outcome == OUTCOME_GOOD ? &both : &compiler.step;
        if (whole == &both && job->plan.timed)
            TRY(judge_both_steps(&both, job, &compiler, &bolt));
    }
    bool takes_originals = whole == &compiler.step && bolt.step.outcome == OUTCOME_TOO_SLOW;
    TRY(bolt_step_deliver(&bolt, whole->outcome == OUTCOME_GOOD, takes_originals));
    if (options->page && bolt.step.outcome != OUTCOME_FAILED_CHECK)
        TRY(write_page(job, profile, &bolt));
    *status = status_of(job, whole, &bolt);
    if (compiler.step.outcome == OUTCOME_FAILED_CHECK)
        *status = OUTCOME_FAILED_CHECK;
    return NULL;
}

static int run(const struct options *options)
{
    json_t *command = json_array();
    for (char **word = options->command; word && *word; word++)
        json_array_append_new(command, json_text(*word));
    AUTO(job_deinit) struct job job = {.options = options};
    job.report = json_pack("{si so so sn sn s[] s[] s[] sn}", "version", 1, "command", command,
                           "test", json_text(options->test), "bolt", "compiler", "training",
                           "binaries", "steps", "gain");
    int status = EXIT_FAILURE;
    struct error *error = optimize(&job, &status);
    progress_clear();
    json_object_update_new(job.report, json_pack("{si so}", "status", status, "error",
                                                 json_text(error ? error->message : NULL)));
    if (error && error->code == EINTR) {
        error_free(error);
        return status;
    }
    console_error(error);
    if (!options->json)
        return status;
    json_dumpf(job.report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    if (puts("") < 0 || fflush(stdout) != 0)
        return console_error(error_errno(errno, "cannot write the JSON"));
    return status;
}

int main(int argc, char **argv)
{
    (void)argc;
    launch_reserve_standard_descriptors();
    AUTO(options_deinit) struct options options;
    if (console_error(options_parse(&options, argv)))
        return EXIT_FAILURE;
    children_init();
    progress_init(options.quiet);
    int status = run(&options);
    children_pass_on_interruption();
    return status;
}
