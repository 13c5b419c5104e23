#include "tools/optimize/job.h"

#include "aggregator/export/directory.h"
#include "aggregator/formats/fdata.h"
#include "base/scratch.h"

#include <errno.h>

static struct error *make_directories(struct job *job)
{
    const struct options *options = job->options;
    TRY(scratch_make("p2b-optimize", &job->scratch));

    AUTO_FREE char *logs = xasprintf("%s/optimize", options->keep);
    AUTO(directory_close) struct directory directory;
    TRY(error_append(directory_open(&directory, logs), "; choose another directory with --keep"));
    directory_close(&directory);
    job->logs = realpath(logs, NULL);
    if (!job->logs)
        return error_errno(errno, "cannot find the path of %s", logs);

    // The profile that the user gave may be the one in that directory.
    job->publishing =
        (struct publish_options){.directory = options->profile ? job->logs : options->keep,
                                 .directory_option = "--keep",
                                 .formats = format_bit(&FDATA_FORMAT)};
    job->publication.options = &job->publishing;
    return options->profile && !options->build ? NULL : publication_open(&job->publication);
}

struct error *job_open(struct job *job)
{
    const struct options *options = job->options;
    TRY(make_directories(job));
    AUTO_FREE char *spool = xasprintf("%s/input", job->scratch);
    input_replay_init(&job->replay, spool);
    job->setting = (struct trial_setting){job->scratch,
                                          job->logs,
                                          &job->replay,
                                          &options->compared_files,
                                          options->ignores_lines ? &options->ignored_lines : NULL,
                                          options->exit_status};
    job->plan = (struct judging_plan){.seconds = (double)options->measure_ns / 1e9,
                                      .races = options->races};
    if (options->command) {
        job->command = (struct workload){&job->setting, options->command, "the command",
                                         .takes_input = true, .runs_left = options->runs};
        vector_push(&job->plan.checked, &job->command);
    }
    if (options->test) {
        memcpy((void *)job->test_argv, (char *[]){"sh", "-c", (char *)options->test, NULL},
               sizeof job->test_argv);
        job->test =
            (struct workload){&job->setting, job->test_argv, "the test", .runs_left = UINT64_MAX};
        vector_push(&job->plan.checked, &job->test);
    }
    if (job->plan.checked.count && !options->skips_timing)
        job->plan.timed = options->test ? &job->test : &job->command;
    return NULL;
}

void job_deinit(struct job *job)
{
    input_replay_deinit(&job->replay);
    publication_close(&job->publication);
    scratch_remove(&job->scratch);
    workload_deinit(&job->command);
    workload_deinit(&job->test);
    vector_free(&job->plan.checked);
    string_list_free(&job->named);
    json_decref(job->report);
    free(job->bolt.path);
    free(job->program);
    free(job->logs);
}

void job_report(struct job *job, const char *list, json_t *row)
{
    json_array_append_new(json_object_get(job->report, list), row);
}

char *job_shown_path(const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    size_t length = here ? strlen(here) : 0;
    bool is_below = length > 1 && strncmp(path, here, length) == 0 && path[length] == '/';
    return is_below ? xasprintf(".%s", path + length) : xstrdup(path);
}
