#include "collector/recordings/load_all.h"

#include "base/cpu_count.h"
#include "base/text.h"
#include "collector/recordings/load.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

struct work {
    const string_list *paths;
    const struct reading_options *options;
    size_t spare_threads; // for each input
    pthread_mutex_t lock; // guards all below
    struct loaded *sum;
    size_t next, failed;
    struct error *error;
};

// The first given option that only works on samples, or NULL.
static const char *sample_option(const struct reading *reading)
{
    if (reading->options->pid)
        return "--pid";
    if (reading->options->event)
        return "--event";
    if (reading->options->max_samples)
        return "--max-samples";
    // perf2bolt needs --ba to read pre-aggregated samples.
    return reading->options->plain && strcmp(reading->format, "preagg") != 0 ? "--ba" : NULL;
}

static struct error *add_to_sum(struct loaded *sum, struct reading *reading, const char *path)
{
    // An empty .fdata is neither LBR nor no_lbr, so it can be merged with any input.
    if (strcmp(reading->format, "fdata") == 0 && !reading->named.counts.count) {
        AUTO_FREE char *text = xasprintf("%s: it is empty, and adds nothing", path);
        string_set_add(&sum->warnings, text);
        sum->empty_inputs++;
        return NULL;
    }
    const char *option = sample_option(reading);
    if (option && !text_starts_with(reading->format, "perf"))
        vector_push(&reading->warnings,
                    xasprintf("it holds sums and not samples, so %s has no effect on it", option));
    profile_absorb(&sum->profile, &reading->profile);
    vector_each (warning, &reading->warnings) {
        AUTO_FREE char *text = xasprintf("%s: %s", path, *warning);
        string_set_add(&sum->warnings, text);
    }
    string_set_add(&sum->formats, reading->format);
    if (reading->event)
        string_set_add(&sum->events, reading->event);
    sum->fdata_inputs += strcmp(reading->format, "fdata") == 0;
    return symbolized_profile_add(&sum->named, &reading->named);
}

static void *load_some(void *argument)
{
    struct work *work = argument;
    pthread_mutex_lock(&work->lock);
    while (work->next < work->paths->count && !work->error) {
        size_t index = work->next++;
        const char *path = work->paths->items[index];
        pthread_mutex_unlock(&work->lock);
        AUTO(reading_deinit) struct reading reading;
        reading_init(&reading, work->options);
        reading.counting.spare_threads = work->spare_threads;
        struct error *error = load_input(&reading, path);
        if (!error && strcmp(reading.format, "p2b") != 0) {
            counters_add(&reading.profile.counters, COUNTER_RUNS, 1);
            profile_set_worth(&reading.profile,
                              worth_at(reading.rate, reading.counting.aggregator.depth));
        }
        pthread_mutex_lock(&work->lock);
        error = error ?: add_to_sum(work->sum, &reading, path);
        if (error && (!work->error || index < work->failed)) {
            error_free(work->error);
            work->error = TAKE(error);
            work->failed = index;
        }
        error_free(error);
    }
    pthread_mutex_unlock(&work->lock);
    return NULL;
}

static struct error *check_paths(const string_list *paths)
{
    size_t standard_inputs = 0;
    vector_each (path, paths) {
        if (strcmp(*path, "-") == 0)
            standard_inputs++;
        else if (access(*path, R_OK) < 0)
            return error_errno(errno, "%s", *path);
    }
    return standard_inputs > 1 ? error_new("standard input can be read only once") : NULL;
}

static struct error *load_each(struct loaded *loaded, const string_list *paths,
                               const struct reading_options *options, size_t jobs)
{
    struct work work = {
        .paths = paths, .options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .sum = loaded};
    size_t threads = MIN(jobs, usable_cpu_count());
    if (paths->count && threads > paths->count)
        work.spare_threads = threads / paths->count - 1;
    AUTO_VECTOR VECTOR(pthread_t) readers = {0};
    pthread_t reader;
    for (size_t i = 1;
         i < jobs && i < paths->count && pthread_create(&reader, NULL, load_some, &work) == 0; i++)
        vector_push(&readers, reader);
    load_some(&work);
    vector_each (thread, &readers)
        pthread_join(*thread, NULL);
    return work.error;
}

struct error *load_all(struct loaded *loaded, const string_list *paths,
                       const struct reading_options *options, size_t jobs)
{
    TRY(check_paths(paths));
    // All trees are read as one, as a piece may be in several.
    AUTO_VECTOR string_list trees = {0};
    AUTO_VECTOR string_list others = {0};
    vector_each (path, paths) {
        string_list *kind = load_is_pieces(*path) ? &trees : &others;
        vector_push(kind, *path);
    }
    TRY(load_each(loaded, &others, options, jobs));
    if (trees.count) {
        gather_pieces(&trees, options->pieces ?: &(struct piece_filter){0},
                      MIN(jobs, usable_cpu_count()), &loaded->profile, &loaded->pieces,
                      &loaded->warnings);
        string_set_add(&loaded->formats, "pieces");
    }
    if (paths->count && loaded->empty_inputs == paths->count)
        return error_new("%s: it is empty%s; give a profile with counts", paths->items[0],
                         paths->count > 1 ? ", as are the other inputs" : "");
    return NULL;
}

void loaded_deinit(struct loaded *loaded)
{
    profile_clear(&loaded->profile);
    symbolized_profile_clear(&loaded->named);
    string_list_free(&loaded->warnings);
    string_list_free(&loaded->formats);
    string_list_free(&loaded->events);
    provenance_clear(&loaded->pieces.provenance);
}
