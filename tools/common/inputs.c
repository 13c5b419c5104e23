#include "tools/common/inputs.h"

#include "aggregator/export/ranking.h"
#include "aggregator/formats/raw.h"
#include "aggregator/model/build_id.h"
#include "aggregator/model/match.h"
#include "base/clock.h"
#include "base/cpu_count.h"
#include "base/output_file.h"
#include "base/text.h"
#include "collector/process/rights.h"
#include "collector/recordings/load.h"
#include "collector/recordings/perf_format.h"
#include "elf/module.h"
#include "tools/common/console.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
    DEFAULT_JOBS = 4,
    CANDIDATES_SHOWN = 10,
};

static struct error *name_debug_file(struct elf_image *image, const char *path)
{
    AUTO(elf_image_cleanup) struct elf_image *debug_file = NULL;
    TRY(error_prefix(elf_image_open(path, &debug_file), "--debug-binary: "));
    if (strcmp(debug_file->build_id, image->build_id) != 0)
        return error_new("%s (build ID %s) is not the debug file of %s (build ID %s)", path,
                         build_id_text(debug_file->build_id), image->path,
                         build_id_text(image->build_id));
    image->debug_path = xstrdup(path);
    return NULL;
}

struct error *inputs_open_binary(const struct input_options *options, struct elf_image **image)
{
    const char *path = options->binary;
    AUTO_FREE char *resolved = realpath(path, NULL);
    struct error *error = elf_image_open(resolved ?: path, image);
    if (error && error->code == ENOEXEC)
        return error_append(error, "; name the executable or library that ran");
    TRY(error);
    if (!elf_image_has_code(*image))
        return error_new("%s has symbols but no code; name the binary itself, and the place of "
                         "this file with --debug-dir",
                         path);
    TRY(module_link_if_needed(image));
    if (options->package) {
        AUTO(elf_image_cleanup) struct elf_image *package = NULL;
        TRY(error_prefix(elf_image_open(options->package, &package), "--dwp: "));
        (*image)->package_path = xstrdup(options->package);
    }
    return options->debug_file ? name_debug_file(*image, options->debug_file) : NULL;
}

static int most_samples_first(const void *left, const void *right)
{
    const struct binary_result *a = left, *b = right;
    return COMPARE(b->binary->samples, a->binary->samples) ?: strcmp(a->name, b->name);
}

// 2 if the build IDs show that BOLT made one from the other, plus 1 if the names match.
static int likeness(const struct binary *recorded, const struct elf_image *image)
{
    return 2 * build_id_is_flipped(recorded->id.build_id, image->build_id) +
           match_is_namesake(recorded, image->path);
}

static void suggest_file(const struct binary_result *likeliest, const struct elf_image *image,
                         const struct input_options *options)
{
    AUTO(file_search_deinit)
    struct file_search places = {.search_directories = &options->search_directories,
                                 .debug_directories = &options->debug_directories};
    AUTO(elf_image_cleanup) struct elf_image *found = file_search_find(&places, likeliest->binary);
    int alike = likeness(likeliest->binary, image);
    const char *reason = "which has the most samples";
    if (alike > 1)
        reason = "as one of the two is llvm-bolt's output from the other";
    else if (alike)
        reason = "another build of that name";
    console_detail("The likeliest is %s, %s.", likeliest->path, reason);
    if (found)
        console_detail("That build is here: %s", found->path);
    else if (alike == 1)
        console_detail("Name that build; --ignore-build-id is right only if the code is the same.");
}

static void explain_mismatch(struct profile *profile, const struct elf_image *image,
                             const struct input_options *options)
{
    profile_tidy(profile);
    AUTO(result_list_free) result_list results = {0};
    ranking_build(profile, &results);
    vector_sort(&results, most_samples_first);
    console_say("error: the input has no samples of %s (build ID %s)", options->binary,
                build_id_text(image->build_id));
    if (!results.count) {
        console_detail("It has %" PRIu64 " samples, and none in any file%s.",
                       counters_get(&profile->counters, COUNTER_SAMPLES_SEEN),
                       counters_get(&profile->counters, COUNTER_OTHER_PROCESSES) ? "; check --pid"
                                                                                 : "");
        return;
    }
    console_detail("It has these:");
    const struct binary_result *likeliest = results.items;
    vector_each (result, &results) {
        int alike = likeness(result->binary, image);
        likeliest = alike > likeness(likeliest->binary, image) ? result : likeliest;
        if (alike || result < results.items + CANDIDATES_SHOWN)
            console_detail("%9" PRIu64 " samples  %s (build ID %s)", result->binary->samples,
                           result->path, build_id_text(result->binary->id.build_id));
    }
    suggest_file(likeliest, image, options);
}

static void warn_of_other_builds(const struct inputs *inputs, const char *path)
{
    vector_each (other, &inputs->loaded.profile.binaries) {
        if (*other != inputs->binary && match_is_namesake(*other, path))
            console_say("warning: %" PRIu64 " samples of another %s (build ID %s) are left out",
                        (*other)->samples, (*other)->paths.items[0],
                        build_id_text((*other)->id.build_id));
    }
}

typedef VECTOR(const struct binary *) build_list;

static int newest_first(const void *left, const void *right)
{
    const struct binary *const *a = left, *const *b = right;
    return fleet_prefers(*b, *a) - fleet_prefers(*a, *b);
}

// None if the named build has counts itself.
static void list_earlier_builds(const struct inputs *inputs, const char *path, build_list *builds)
{
    vector_each (slot, &inputs->loaded.profile.binaries) {
        if (match_is_certain(*slot, inputs->image)) {
            builds->count = 0;
            return;
        }
        if ((match_is_namesake(*slot, path) || match_is_namesake(*slot, inputs->image->path)) &&
            (*slot)->provenance.pieces && *(*slot)->id.build_id)
            vector_push(builds, *slot);
    }
    vector_sort(builds, newest_first);
}

// A namesake whose file is not among the user's releases may be another program altogether.
static struct error *fall_back_to_earlier_build(struct inputs *inputs,
                                                const struct input_options *options)
{
    AUTO_VECTOR build_list builds = {0};
    list_earlier_builds(inputs, options->binary, &builds);
    if (!builds.count || options->ignore_build_id)
        return NULL;
    const char *newest = builds.items[0]->id.build_id;
    if (!options->takes_earlier_build)
        return error_new("no piece is of this build of %s yet, and the format goes by address; "
                         "--format yaml and the compilers' formats can use the earlier build %s, "
                         "and so can p2b-optimize",
                         options->binary, newest);
    AUTO(file_search_deinit)
    struct file_search places = {.search_directories = &options->search_directories,
                                 .debug_directories = &options->debug_directories};
    vector_each (build, &builds) {
        struct elf_image *earlier = file_search_find(&places, *build);
        if (!earlier)
            continue;
        console_say("note: no piece is of this build of %s yet, so the profile is of %s (build ID "
                    "%s), which ran as %s",
                    options->binary, earlier->path, earlier->build_id, (*build)->paths.items[0]);
        if (build != builds.items)
            console_say("warning: the file of a newer build, %s, was not found", newest);
        inputs->later_build = options->binary;
        elf_image_close(inputs->image);
        inputs->image = earlier;
        return NULL;
    }
    return error_new("no piece is of this build of %s yet, and the file of the newest that has any "
                     "is needed to read them; give --search the place of build ID %s",
                     options->binary, newest);
}

static bool match_named(struct inputs *inputs, const struct input_options *options)
{
    struct match match;
    if (console_error(fall_back_to_earlier_build(inputs, options)))
        return false;
    if (console_error(match_image(&inputs->loaded.profile, inputs->image, options->binary,
                                  options->ignore_build_id, &match)))
        return false;
    if (!match.binary)
        explain_mismatch(&inputs->loaded.profile, inputs->image, options);
    else if (match.namesakes > 1)
        console_say(
            "warning: %zu files of that name were taken for %s, as no build ID tells them apart",
            match.namesakes, options->binary);
    else if (match.namesakes)
        console_say("note: %s was matched by name, not by build ID", options->binary);
    profile_tidy(&inputs->loaded.profile);
    inputs->binary = match.binary;
    if (match.binary)
        warn_of_other_builds(inputs, options->binary);
    return match.binary;
}

// The latest modification time; 0 if any input is a stream.
static uint64_t last_change_of(const string_list *paths)
{
    uint64_t latest = 0;
    vector_each (path, paths) {
        struct stat status;
        if (stat(*path, &status) < 0 || S_ISFIFO(status.st_mode))
            return 0;
        latest = MAX(latest, timespec_ns(status.st_mtim));
    }
    return latest;
}

static bool is_among(const string_list *paths, const struct stat *file)
{
    vector_each (path, paths) {
        struct stat input;
        int failed = strcmp(*path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(*path, &input);
        if (!failed && input.st_dev == file->st_dev && input.st_ino == file->st_ino)
            return true;
    }
    return false;
}

struct error *inputs_check_output(const string_list *paths, const char *output,
                                  enum output_kind kind)
{
    TRY(output_file_check(output));
    struct stat status;
    if (stat(output, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    if (output_starts_with(output, PERF_MAGIC))
        return error_new("%s is a recording, which would be lost; name another output", output);
    if (output_starts_with(output, PIECE_MAGIC))
        return error_new("%s holds pieces, which would be lost; name another output", output);
    if (output_starts_with(output, RAW_MAGIC))
        return kind == OUTPUT_RAW
                   ? NULL
                   : error_new("%s holds raw counts, which would be lost; name another output",
                               output);
    if (is_among(paths, &status) && !(kind == OUTPUT_FDATA && load_is_fdata(output)))
        return error_new("%s is an input too, and would be lost; name another output", output);
    return NULL;
}

size_t inputs_threads(const struct input_options *options)
{
    return MIN(options->jobs ?: DEFAULT_JOBS, usable_cpu_count());
}

bool inputs_read(struct inputs *inputs, const string_list *paths,
                 const struct input_options *options, bool locate)
{
    rights_raise_descriptor_limit();
    vector_each (directory, &options->search_directories) {
        if (access(*directory, R_OK) < 0)
            return !console_error(error_errno(errno, "--search %s", *directory));
    }
    if (options->binary && console_error(inputs_open_binary(options, &inputs->image)))
        return false;
    struct reading_options reading = options->reading;
    reading.binary = inputs->image;
    reading.kernel |= inputs->image && elf_image_is_kernel(inputs->image);
    struct loaded *loaded = &inputs->loaded;
    AUTO(piece_filter_deinit) struct piece_filter filter = {0};
    reading.pieces = &filter;
    const string_list named = {(char **)&options->binary, 1, 1};
    if (console_error(
            fleet_make_filter(&options->fleet, options->binary ? &named : &options->wanted, &filter)
                ?: load_all(loaded, paths, &reading, options->jobs ?: DEFAULT_JOBS)))
        return false;
    console_warn_of_each(&loaded->warnings);
    if (console_error(fleet_check_loaded(loaded, &filter)))
        return false;
    AUTO_FREE char *events = text_join(&loaded->events, ", ");
    if (loaded->events.count > 1)
        console_say("warning: the inputs count different events, which are added up: %s", events);
    if (loaded->fdata_inputs + loaded->empty_inputs == paths->count)
        return true;
    if (options->binary)
        return match_named(inputs, options);
    AUTO(file_search_deinit)
    struct file_search places = {.search_directories = &options->search_directories,
                                 .debug_directories = &options->debug_directories,
                                 .recorded_by = last_change_of(paths)};
    if (locate)
        file_search_find_all(&places, &loaded->profile);
    profile_tidy(&loaded->profile);
    return true;
}

void inputs_deinit(struct inputs *inputs)
{
    loaded_deinit(&inputs->loaded);
    elf_image_close(inputs->image);
}

void input_options_deinit(struct input_options *options)
{
    string_list_free(&options->search_directories);
    string_list_free(&options->debug_directories);
    string_list_free(&options->fleet.labels);
}
