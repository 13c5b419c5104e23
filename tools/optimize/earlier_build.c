#include "tools/optimize/earlier_build.h"

#include "aggregator/formats/raw.h"
#include "aggregator/formats/yaml.h"
#include "aggregator/model/match.h"
#include "aggregator/resolve/file_search.h"
#include "base/file.h"
#include "tools/optimize/destination.h"

#include <libgen.h>

char *earlier_build_namesake(const struct binary *binary, const string_list *known)
{
    vector_each (path, known) {
        AUTO_FREE char *optimised = xasprintf("%s" OUTPUT_SUFFIX, *path);
        if (match_is_namesake(binary, *path) || match_is_namesake(binary, optimised))
            return xstrdup(*path);
    }
    return NULL;
}

char *earlier_build_replacement(const struct binary *binary)
{
    vector_each (path, &binary->paths) {
        AUTO_FREE char *original = destination_without_suffix(*path);
        AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(original);
        if (image && !path_is_system_library(original))
            return realpath(original, NULL);
    }
    return NULL;
}

// A new string: --profile itself, or the directory of a p2b-record that it is the counts of.
static char *directory_of_profile(const struct job *job)
{
    AUTO_FREE char *copy = xstrdup(job->options->profile);
    const char *slash = strrchr(copy, '/');
    return xstrdup(strcmp(slash ? slash + 1 : copy, RAW_FILE_NAME) == 0 ? dirname(copy) : copy);
}

struct error *earlier_build_find_all(struct profile *profile, const struct job *job,
                                     const string_list *known)
{
    AUTO(string_list_free) string_list directories = {0};
    vector_each (directory, &job->options->search_directories)
        vector_push(&directories, xstrdup(*directory));
    vector_push(&directories, directory_of_profile(job));
    vector_push(&directories, xstrdup(job->logs));
    const string_list none = {0};
    AUTO(file_search_deinit)
    struct file_search places = {.search_directories = &directories, .debug_directories = &none};
    AUTO_VECTOR VECTOR(struct binary *) lost = {0};
    vector_each (binary, &profile->binaries) {
        if ((*binary)->image || binary_is_kernel_code(*binary))
            continue;
        AUTO_FREE char *successor =
            earlier_build_namesake(*binary, known) ?: earlier_build_replacement(*binary);
        if (successor)
            vector_push(&lost, *binary);
    }
    vector_each (binary, &lost) {
        AUTO(elf_image_cleanup) struct elf_image *image = file_search_find(&places, *binary);
        struct binary *adopted;
        if (image)
            TRY(match_adopt(profile, *binary, image, &adopted));
    }
    profile_tidy(profile);
    return NULL;
}

char *earlier_build_stored_yaml(const struct job *job, const struct binary_result *result)
{
    AUTO_FREE char *directory = directory_of_profile(job);
    AUTO_FREE char *path = xasprintf("%s/%s%s", directory, result->name, YAML_FORMAT.extension);
    AUTO_FREE char *text = file_read_text("%s", path);
    const char *id = result->binary->id.build_id;
    return text && *id && strstr(text, id) ? TAKE(path) : NULL;
}
