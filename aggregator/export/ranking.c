#include "aggregator/export/ranking.h"

#include "base/text.h"

static int by_name(const void *left, const void *right)
{
    const struct binary_result *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static int by_share(const void *left, const void *right)
{
    const struct binary_result *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: by_name(a, b);
}

static bool is_at_its_path(const struct binary_result *result)
{
    AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(result->path);
    return image && binary_matches(result->binary, image);
}

// If all namesakes are builds of one path and exactly one is still on disk, that one; else NULL.
static const struct binary_result *present_build(const struct binary_result *namesakes,
                                                 size_t count)
{
    const struct binary_result *present = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(namesakes[i].binary->paths.items[0], namesakes->binary->paths.items[0]) != 0)
            return NULL;
        if (!is_at_its_path(&namesakes[i]))
            continue;
        if (present)
            return NULL;
        present = &namesakes[i];
    }
    return present;
}

// Adds a suffix to every name that is not unique, and says whether there was one. Build IDs may be
// missing, or agree at the start, so a later round uses the whole identity.
static bool tell_apart(result_list *results, bool by_build_id)
{
    vector_sort(results, by_name);
    bool clashed = false;
    for (size_t first = 0, end; first < results->count; first = end) {
        end = first + 1;
        while (end < results->count && by_name(&results->items[first], &results->items[end]) == 0)
            end++;
        if (end - first == 1)
            continue;
        const struct binary_result *present = present_build(&results->items[first], end - first);
        for (size_t i = first; i < end; i++) {
            struct binary_result *result = &results->items[i];
            if (result == present)
                continue;
            result->has_suffix = true;
            const struct binary_id *id = &result->binary->id;
            AUTO_FREE char *tag = binary_id_tag(id), *old = result->name;
            result->name =
                xasprintf("%s-%.12s", old, by_build_id && *id->build_id ? id->build_id : tag);
            clashed = true;
        }
    }
    return clashed;
}

void ranking_build(const struct profile *profile, result_list *results)
{
    double executions = 0, nanoseconds = 0, samples = 0;
    vector_each (slot, &profile->binaries) {
        struct binary *binary = *slot;
        const char *path = binary->image ? binary->image->path : binary->paths.items[0];
        // A file from a build-ID cache has a meaningless name, so use the recorded one.
        bool by_path =
            binary->image && !binary_is_kernel_code(binary) && !binary->image->is_stand_in;
        struct branch_totals totals = binary_branch_totals(binary);
        struct binary_result result = {.binary = binary,
                                       .name =
                                           text_file_name(by_path ? path : binary->paths.items[0]),
                                       .path = xstrdup(path),
                                       .branches = totals.observed,
                                       .executions = totals.executions,
                                       .counters = &profile->counters,
                                       .convergence = convergence_measure(binary)};
        executions += result.executions;
        nanoseconds += binary_sampled_nanoseconds(binary);
        samples += (double)binary->samples;
        vector_push(results, result);
    }
    vector_each (result, results) {
        if (executions > 0)
            result->share = result->executions / executions;
        else if (nanoseconds > 0)
            result->share = binary_sampled_nanoseconds(result->binary) / nanoseconds;
        else if (samples > 0)
            result->share = (double)result->binary->samples / samples;
    }
    for (int round = 0; round < 4 && tell_apart(results, round == 0); round++)
        continue;
    vector_sort(results, by_share);
}
