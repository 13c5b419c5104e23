#include "aggregator/model/profile.h"

// Where that ID is, or belongs.
static size_t position_of(const struct profile *profile, const struct binary_id *id)
{
    size_t low = 0, high = profile->binaries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (binary_id_compare(&profile->binaries.items[middle]->id, id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct binary *profile_find(const struct profile *profile, const struct binary_id *id)
{
    size_t at = position_of(profile, id);
    struct binary *binary = at < profile->binaries.count ? profile->binaries.items[at] : NULL;
    return binary && binary_id_compare(&binary->id, id) == 0 ? binary : NULL;
}

struct binary *profile_binary(struct profile *profile, const struct binary_id *id, const char *path)
{
    struct binary *binary = profile_find(profile, id);
    if (!binary) {
        binary = xcalloc(1, sizeof *binary);
        binary->id = *id;
        binary->id.build_id = xstrdup(id->build_id);
        size_t at = position_of(profile, id);
        vector_insert(&profile->binaries, at, binary);
    }
    binary_add_path(binary, path);
    return binary;
}

void profile_set_worth(struct profile *profile, struct worth worth)
{
    // A kind of count that a binary lacks must not affect the common worth of a later sum.
    vector_each (slot, &profile->binaries) {
        struct binary *binary = *slot;
        if (binary->traces.count && !binary->worth.executions)
            binary->worth.executions = worth.executions;
        if (binary->plain_samples.count && !binary->worth.nanoseconds)
            binary->worth.nanoseconds = worth.nanoseconds;
    }
}

void profile_absorb(struct profile *profile, struct profile *from)
{
    vector_each (binary, &from->binaries)
        binary_absorb(profile_binary(profile, &(*binary)->id, (*binary)->paths.items[0]), *binary);
    vector_each (counter, &from->counters)
        counters_add(&profile->counters, counter->name, counter->value);
    profile_clear(from);
}

void profile_add_copy(struct profile *profile, const struct profile *from)
{
    vector_each (slot, &from->binaries) {
        const struct binary *original = *slot;
        struct binary *binary = profile_binary(profile, &original->id, original->paths.items[0]);
        binary_add_counts(binary, original);
        if (!binary->image && original->image)
            binary->image = elf_image_copy(original->image);
    }
    vector_each (counter, &from->counters)
        counters_add(&profile->counters, counter->name, counter->value);
}

void profile_reset_counts(struct profile *profile)
{
    vector_each (binary, &profile->binaries)
        binary_reset_counts(*binary);
    counters_clear(&profile->counters);
}

static bool shares_build_id(const struct profile *profile, size_t index, const struct binary *with)
{
    return index < profile->binaries.count && *with->id.build_id &&
           strcmp(profile->binaries.items[index]->id.build_id, with->id.build_id) == 0;
}

void profile_tidy(struct profile *profile)
{
    struct binary **all = profile->binaries.items;
    size_t kept = 0;
    for (size_t i = 0; i < profile->binaries.count; i++) {
        // A binary that was never opened sorts just before the opened one with its build ID.
        bool joins = binary_was_never_opened(all[i]) && shares_build_id(profile, i + 1, all[i]) &&
                     !shares_build_id(profile, i + 2, all[i]);
        if (joins)
            binary_absorb(all[i + 1], all[i]);
        if (joins || !binary_was_hit(all[i]))
            binary_destroy(all[i]);
        else
            all[kept++] = all[i];
    }
    profile->binaries.count = kept;
}

void profile_clear(struct profile *profile)
{
    vector_each (binary, &profile->binaries)
        binary_destroy(*binary);
    vector_free(&profile->binaries);
    counters_clear(&profile->counters);
}
