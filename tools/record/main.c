#include "collector/recordings/perf_format.h"
#include "collector/trial/workload.h"
#include "tools/common/console.h"
#include "tools/record/bursts.h"
#include "tools/record/check.h"
#include "tools/record/messages.h"

#include <errno.h>
#include <sys/wait.h>

const char console_program[] = "p2b-record";

static void rescue(const struct options *options, struct profile *profile)
{
    AUTO_FREE char *path = publish_rescue(&options->output, profile);
    uint64_t runs = counters_get(&profile->counters, COUNTER_RUNS);
    if (path)
        console_say("the counts of this run%s are in %s; p2b-convert writes profiles from that",
                    runs > 1 ? " and the earlier ones" : "", path);
}

static bool write_and_report(struct session *session, struct profile *profile)
{
    const struct options *options = session->options;
    struct publication *publication = &session->publication;
    AUTO(result_list_free) result_list results = {0};
    struct error *error = publish(publication, &session->run, profile, &results);
    console_warn_of_each(&publication->warnings);
    // Release the output directory now, since the program may run for much longer.
    publication_close(publication);
    if (console_error(error)) {
        if (publication->outcome == PUBLISH_FAILED)
            rescue(options, profile);
        return false;
    }
    if (publication->outcome == PUBLISH_WITHHELD) {
        bool is_error = messages_withheld(session, profile);
        if (session->samples >= SAMPLES_THAT_COUNT)
            rescue(options, profile);
        return !is_error;
    }
    bool missing = messages_missing_profiles(options, &results);
    bool written = false;
    vector_each (result, &results)
        written = written || result->files.count;
    if (!options->quiet && (written || !missing))
        messages_run(session, profile, &results);
    return !missing;
}

// A run too small to replace the earlier profiles must not replace the earlier perf.data either.
static struct error *finish_perf_data(struct session *session, const struct profile *profile)
{
    const char *path = session->options->perf_data;
    struct output_file *file = &session->perf_data.file;
    bool is_slight =
        session->publication.outcome == PUBLISH_WITHHELD || session->samples < SAMPLES_THAT_COUNT;
    if (is_slight && file->temporary && output_starts_with(path, PERF_MAGIC)) {
        console_say("warning: %s is still the recording of an earlier run", path);
        if (!session->samples)
            return NULL;
        AUTO_FREE char *taken = file->name;
        file->name = xasprintf("%s" MINOR_SUFFIX, taken);
        file->keeps_old = false;
        console_say("the recording of this run is %s", file->name);
    }
    return perf_writer_finish(&session->perf_data, profile);
}

// Returns a status as waitpid() gives it.
static int record(const struct options *options, struct spooler *spooler)
{
    AUTO(session_deinit) struct session session = {.options = options, .spooler = spooler};
    if (console_error(session_open(&session)))
        return W_EXITCODE(EXIT_OUR_FAILURE, 0);
    if (!options->quiet)
        messages_start(&session);

    struct error *error = options->command ? launch_release(&session.launch) : NULL;
    int code = error && error->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (console_error(error))
        return W_EXITCODE(code, 0);

    AUTO(profile_clear) struct profile profile = {0};
    session_collect(&session, &profile);
    bool succeeded = spooler ? !session.has_lost_counts : write_and_report(&session, &profile);
    if (options->perf_data && console_error(finish_perf_data(&session, &profile)))
        succeeded = false;
    claim_release(&session.perf_data_claim);
    profile_clear(&profile);
    session_await_command(&session);
    // The program's own failure is the more important one to pass on.
    int status = session.launch.status;
    return succeeded || status ? status : W_EXITCODE(EXIT_OUR_FAILURE, 0);
}

static int record_into_spool(const struct options *options)
{
    AUTO(spooler_close) struct spooler spooler;
    if (console_error(spooler_open(&spooler, &options->spool)))
        return W_EXITCODE(EXIT_OUR_FAILURE, 0);
    if (options->command)
        return record(options, &spooler);
    return console_error(bursts_run(options, &spooler)) ? W_EXITCODE(EXIT_OUR_FAILURE, 0) : 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    workload_run_if_asked();
    out_of_memory_status = EXIT_OUR_FAILURE;
    launch_reserve_standard_descriptors();
    struct options options;
    int status = W_EXITCODE(EXIT_OUR_FAILURE, 0);
    bool is_understood = !console_error(options_parse(&options, argv));
    if (is_understood && !options.check)
        status = options.spool.directory ? record_into_spool(&options) : record(&options, NULL);
    else if (is_understood && check_machine(&options))
        status = 0;
    options_deinit(&options);
    launch_exit_like(status);
}
