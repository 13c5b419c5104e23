#include "tools/optimize/selection.h"

#include "aggregator/export/ranking.h"
#include "aggregator/model/build_id.h"
#include "aggregator/model/match.h"
#include "base/clock.h"
#include "base/text.h"
#include "tools/optimize/destination.h"
#include "tools/optimize/running/files.h"
#include "tools/optimize/running/progress.h"

#include <math.h>

enum {
    HOTTEST_SHOWN = 3,
};

static bool was_made_from(const struct binary *binary, const struct elf_image *original)
{
    return build_id_is_flipped(binary->id.build_id, original->build_id);
}

// A profile from elsewhere has other paths, so its counts are tied to our files by build ID.
static struct error *adopt(struct profile *profile, const char *path)
{
    AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(path);
    AUTO_VECTOR VECTOR(struct binary *) same = {0};
    vector_each (binary, &profile->binaries) {
        if (image && match_is_certain(*binary, image))
            vector_push(&same, *binary);
    }
    struct binary *adopted;
    vector_each (binary, &same)
        TRY(match_adopt(profile, *binary, image, &adopted));
    return NULL;
}

static void list_known_files(const struct job *job, string_list *paths)
{
    vector_each (path, &job->named)
        string_set_add(paths, *path);
    if (job->program)
        string_set_add(paths, job->program);
}

// The file that the counts are for, as a new string; NULL if it is not to be had.
static char *original_of(const struct binary_result *result, const string_list *known)
{
    const struct binary *binary = result->binary;
    vector_each (path, known) {
        AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(*path);
        if (image && (binary_matches(binary, image) || was_made_from(binary, image)))
            return xstrdup(*path);
    }
    vector_each (path, &binary->paths) {
        AUTO_FREE char *unsuffixed = xstrdup(*path);
        char *dot = strrchr(unsuffixed, '.');
        if (dot && strcmp(dot, OUTPUT_SUFFIX) == 0)
            *dot = '\0';
        AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(*path);
        AUTO(elf_image_cleanup) struct elf_image *other = elf_image_try_open(unsuffixed);
        if (other && was_made_from(binary, other))
            return realpath(unsuffixed, NULL);
        if (image && binary_matches(binary, image))
            return realpath(*path, NULL);
    }
    return NULL;
}

static const struct chosen *chosen_at(const struct selection *selection, const char *path)
{
    vector_each (chosen, &selection->chosen) {
        if (strcmp(chosen->path, path) == 0)
            return chosen;
    }
    return NULL;
}

// A copy that the command makes for itself follows the file that it is made from.
static void find_aliases(struct chosen *chosen, const struct job *job)
{
    const struct binary *binary = chosen->result->binary;
    vector_each (path, &binary->paths) {
        AUTO_FREE char *real_path = realpath(*path, NULL);
        AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(*path);
        if (real_path && image && binary_matches(binary, image) &&
            strcmp(real_path, chosen->path) != 0 &&
            timespec_ns(image->status.st_ctim) <= job->training_started_at)
            string_set_add(&chosen->aliases, real_path);
    }
}

static void consider(struct selection *selection, const struct job *job,
                     struct binary_result *result, const string_list *known)
{
    AUTO_FREE char *path =
        binary_is_kernel_code(result->binary) ? NULL : original_of(result, known);
    if (!eligibility_is_wanted(job, path ?: result->path, result->share) ||
        (path && chosen_at(selection, path)))
        return;
    struct chosen chosen = {.result = result};
    AUTO_ERROR struct error *error = NULL;
    if (!path)
        error = error_new("the %s that was recorded is gone or has been rebuilt; record the build "
                          "that you want optimised",
                          result->path);
    else if (!result->binary->image)
        error =
            error_new("the profile is of the optimised %s, which is needed to read it; put that "
                      "file under the output's name",
                      result->name);
    else
        error = eligibility_check(path, &chosen.traits);
    if (error) {
        vector_push(&selection->refusals, TAKE(error->message));
        return;
    }
    size_t place = job->program && strcmp(path, job->program) == 0 ? 0 : selection->chosen.count;
    chosen.path = TAKE(path);
    if (!job->options->profile)
        find_aliases(&chosen, job);
    vector_insert(&selection->chosen, place, chosen);
}

static char *kept_copy_of(const struct job *job, const struct binary *binary)
{
    return xasprintf("%s/%s" OUTPUT_SUFFIX, job->logs, binary->id.build_id);
}

struct error *selection_keep_optimised(const struct selection *selection, const struct job *job)
{
    vector_each (chosen, &selection->chosen) {
        const struct binary_result *result = chosen->result;
        AUTO_FREE char *copy = kept_copy_of(job, result->binary);
        if (result->translated && strcmp(copy, result->path) != 0)
            TRY(files_copy_to(result->path, copy));
    }
    return NULL;
}

struct error *selection_read(struct selection *selection, const struct job *job,
                             const char *profile)
{
    AUTO(string_list_free) string_list paths = {0}, known = {0};
    vector_push(&paths, xstrdup(profile));
    if (!inputs_read(&selection->inputs, &paths, &(struct input_options){0}, false))
        return error_new("there is no profile to optimise with");
    if (selection->inputs.loaded.fdata_inputs)
        return error_new("%s does not say which build it is of; give the directory or the .p2b of "
                         "that recording",
                         profile);
    struct profile *counts = &selection->inputs.loaded.profile;
    list_known_files(job, &known);
    AUTO(string_list_free) string_list files = {0};
    vector_each (path, &known) {
        vector_push(&files, xstrdup(*path));
        vector_push(&files, destination_of(job->options, *path, true));
    }
    vector_each (binary, &counts->binaries)
        vector_push(&files, kept_copy_of(job, *binary));
    vector_each (file, &files)
        TRY(adopt(counts, *file));
    profile_tidy(counts);
    vector_each (binary, &counts->binaries)
        binary_refresh_image(*binary);
    ranking_build(counts, &selection->results);
    vector_each (result, &selection->results)
        consider(selection, job, result, &known);
    return NULL;
}

void chosen_deinit(struct chosen *chosen)
{
    free(chosen->path);
    string_list_free(&chosen->aliases);
}

void selection_deinit(struct selection *selection)
{
    vector_each (chosen, &selection->chosen)
        chosen_deinit(chosen);
    vector_free(&selection->chosen);
    string_list_free(&selection->refusals);
    result_list_free(&selection->results);
    inputs_deinit(&selection->inputs);
    *selection = (struct selection){0};
}

double selection_shortfall(const struct selection *selection, const struct job *job)
{
    double worst =
        selection->chosen.count && selection->chosen.count >= job->named.count ? 0 : INFINITY;
    vector_each (chosen, &selection->chosen)
        worst = fmax(worst, convergence_shortfall(chosen->result->convergence));
    return worst;
}

struct error *selection_require(const struct selection *selection, const struct job *job)
{
    vector_each (refusal, &selection->refusals)
        progress_warn("%s", *refusal);
    vector_each (path, &job->named) {
        if (!chosen_at(selection, *path))
            return error_new("the profile has no samples of this build of %s; train with a command "
                             "that spends time in it",
                             *path);
    }
    if (selection->chosen.count)
        return NULL;
    if (selection->refusals.count)
        return error_new("nothing that carries weight can be optimised");
    if (!selection->results.count)
        return error_new("the profile has no samples; train with a command that does more work");
    AUTO(string_list_free) string_list hottest = {0};
    vector_each (result, &selection->results) {
        if (hottest.count < HOTTEST_SHOWN)
            vector_push(&hottest, xasprintf("%s (%.0f%%)", result->path, 100 * result->share));
    }
    AUTO_FREE char *list = text_join(&hottest, ", ");
    return error_new("none of your own binaries carries weight; the time went to %s. Train with "
                     "other work, or name a file with --binary",
                     list);
}
