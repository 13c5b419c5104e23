#include "tools/optimize/selection.h"

#include "aggregator/export/ranking.h"
#include "aggregator/model/build_id.h"
#include "aggregator/model/counter_names.h"
#include "aggregator/model/match.h"
#include "base/clock.h"
#include "base/text.h"
#include "tools/optimize/destination.h"
#include "tools/optimize/earlier_build.h"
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

static bool is_original_of(const struct binary *binary, const char *path)
{
    AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(path);
    return image && (binary_matches(binary, image) || was_made_from(binary, image));
}

// The file to optimise with the counts, as a new string; NULL if it is not to be had. With
// --profile it may be a later build.
static char *file_for(const struct binary *binary, const struct job *job, const string_list *known)
{
    vector_each (path, known) {
        if (is_original_of(binary, *path))
            return xstrdup(*path);
    }
    char *namesake = job->options->profile ? earlier_build_namesake(binary, known) : NULL;
    if (namesake)
        return namesake;
    vector_each (path, &binary->paths) {
        AUTO_FREE char *unsuffixed = destination_without_suffix(*path);
        if (is_original_of(binary, unsuffixed))
            return realpath(unsuffixed, NULL);
    }
    char *replacement = job->options->profile ? earlier_build_replacement(binary) : NULL;
    if (replacement)
        return replacement;
    vector_each (path, &binary->paths) {
        if (is_original_of(binary, *path))
            return realpath(*path, NULL);
    }
    return NULL;
}

static struct error *check_earlier_build(struct chosen *chosen, const struct job *job,
                                         const char *path)
{
    const struct binary *binary = chosen->result->binary;
    if (binary->image)
        return NULL;
    // Compilers do not read YAML.
    if (!job->options->build &&
        (chosen->stored_yaml = earlier_build_stored_yaml(job, chosen->result)))
        return NULL;
    if (!*binary->id.build_id)
        return error_new(
            "the profile is of an earlier build of %s, which has no build ID to find it "
            "by; record this build, and link with -Wl,--build-id",
            path);
    return error_new("the profile is of an earlier build of %s, whose file is needed to read it; "
                     "give --search the place of the one with build ID %s, or record this build",
                     path, binary->id.build_id);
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

// Of several builds of one file, the first in this order is used.
enum preference {
    PRESENT_AND_ENOUGH,
    EARLIER,
    PRESENT_BUT_THIN,
};

static enum preference preference_of(const struct chosen *chosen)
{
    if (chosen->is_stale)
        return EARLIER;
    return convergence_shortfall(chosen->result->convergence) <= 1 ? PRESENT_AND_ENOUGH
                                                                   : PRESENT_BUT_THIN;
}

static size_t place_for(const struct selection *selection, const struct job *job,
                        const struct chosen *chosen)
{
    size_t place = 0;
    vector_each (other, &selection->chosen) {
        place += (job->program && strcmp(other->path, job->program) == 0) ||
                 other->result->share >= chosen->result->share;
    }
    return job->program && strcmp(chosen->path, job->program) == 0 ? 0 : place;
}

// Of the earlier builds that a fleet has run, only the newest whose file is at hand is of use.
static bool has_newer_build(const struct selection *selection, const struct job *job,
                            const struct binary *binary, const char *path, const string_list *known)
{
    vector_each (other, &selection->results) {
        bool is_better = !other->binary->image == !binary->image
                             ? fleet_prefers(other->binary, binary)
                             : other->binary->image != NULL;
        if (!binary->provenance.pieces || !is_better || !match_is_namesake(other->binary, path))
            continue;
        AUTO_FREE char *its_file = file_for(other->binary, job, known);
        if (its_file && strcmp(its_file, path) == 0 && !is_original_of(other->binary, path))
            return true;
    }
    return false;
}

static void consider(struct selection *selection, const struct job *job,
                     struct binary_result *result, const string_list *known, enum preference wanted)
{
    AUTO_FREE char *path =
        binary_is_kernel_code(result->binary) ? NULL : file_for(result->binary, job, known);
    struct chosen chosen = {.result = result,
                            .is_stale = path && !is_original_of(result->binary, path)};
    if (preference_of(&chosen) != wanted ||
        !eligibility_is_wanted(job, path ?: result->path, result->share) ||
        (chosen.is_stale && has_newer_build(selection, job, result->binary, path, known)))
        return;
    const struct chosen *rival = path ? chosen_at(selection, path) : NULL;
    if (rival && (rival->is_stale || chosen.is_stale))
        vector_push(
            &selection->refusals,
            xasprintf("the profile has several builds of %s, and the counts of %s are left out",
                      path,
                      chosen.is_stale ? "an earlier one" : "the present one, which are too few,"));
    if (rival)
        return;
    AUTO_ERROR struct error *error = NULL;
    if (!path)
        error = error_new("the %s that was recorded is gone or has been rebuilt; record the build "
                          "that you want optimised",
                          result->path);
    else if (chosen.is_stale)
        error = eligibility_check(path, &chosen.traits) ?: check_earlier_build(&chosen, job, path);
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
    chosen.path = TAKE(path);
    size_t place = place_for(selection, job, &chosen);
    if (!job->options->profile)
        find_aliases(&chosen, job);
    vector_insert(&selection->chosen, place, chosen);
}

static char *kept_copy_of(const struct job *job, const struct binary *binary)
{
    return xasprintf("%s/%s" OUTPUT_SUFFIX, job->logs, binary->id.build_id);
}

struct error *selection_keep_profiled(const struct selection *selection, const struct job *job)
{
    bool was_trained = job->options->build || !job->options->profile;
    vector_each (chosen, &selection->chosen) {
        const struct binary_result *result = chosen->result;
        AUTO_FREE char *copy = was_trained ? xasprintf("%s/%s.profiled", job->logs, result->name)
                                           : kept_copy_of(job, result->binary);
        if ((was_trained || result->translated) && strcmp(copy, result->path) != 0)
            TRY(files_copy_to(result->path, copy));
    }
    return NULL;
}

struct error *selection_read(struct selection *selection, const struct job *job,
                             const char *profile)
{
    AUTO(string_list_free) string_list paths = {0}, known = {0};
    vector_push(&paths, xstrdup(profile));
    bool is_users = job->options->profile && strcmp(profile, job->options->profile) == 0;
    struct input_options reading = {.wanted = job->named};
    if (is_users)
        reading.fleet = job->options->fleet;
    if (!inputs_read(&selection->inputs, &paths, &reading, false))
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
    if (job->options->profile)
        TRY(earlier_build_find_all(counts, job, &known));
    ranking_build(counts, &selection->results);
    for (enum preference wanted = PRESENT_AND_ENOUGH; wanted <= PRESENT_BUT_THIN; wanted++) {
        vector_each (result, &selection->results)
            consider(selection, job, result, &known, wanted);
    }
    vector_each (chosen, &selection->chosen) {
        if (!job->options->quiet)
            fleet_describe(chosen->result->binary, chosen->result->name);
    }
    return NULL;
}

void chosen_deinit(struct chosen *chosen)
{
    free(chosen->path);
    free(chosen->stored_yaml);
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
        if (!chosen_at(selection, *path) && selection->refusals.count)
            return error_new("%s cannot be optimised with this profile", *path);
        if (!chosen_at(selection, *path))
            return error_new("the profile has no samples of %s; train with a command "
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

bool selection_is_by_lookahead(const struct selection *selection)
{
    return counters_get(&selection->inputs.loaded.profile.counters, COUNTER_WINDOWS);
}
