#include "aggregator/resolve/symbolized.h"

#include "aggregator/resolve/translation.h"

enum {
    SMALLEST_TIDIED = 1 << 16,
};

static const char *intern(struct symbolized_profile *profile, const char *name)
{
    if (!name)
        return NULL;
    for (uint64_t key = hash_text(name);; key++) {
        struct u64_slot *slot = u64_map_insert(&profile->names, key);
        slot->pointer = slot->pointer ?: xstrdup(name);
        if (strcmp(slot->pointer, name) == 0)
            return slot->pointer;
    }
}

static int compare_sites(const struct symbolized_site *a, const struct symbolized_site *b)
{
    int order = a->name == b->name ? 0 : strcmp(a->name ?: "", b->name ?: "");
    if (order)
        return order;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->kind, b->kind);
}

static int compare_counts(const void *left, const void *right)
{
    const struct symbolized_count *a = left, *b = right;
    int order = COMPARE(a->from.kind >= SITE_UNKNOWN_DATA, b->from.kind >= SITE_UNKNOWN_DATA);
    if (order)
        return order;
    return compare_sites(&a->from, &b->from) ?: compare_sites(&a->to, &b->to);
}

void symbolized_profile_tidy(struct symbolized_profile *profile)
{
    vector_sort(&profile->counts, compare_counts);
    size_t kept = 0;
    vector_each (count, &profile->counts) {
        struct symbolized_count *last = kept ? &profile->counts.items[kept - 1] : NULL;
        if (last && compare_counts(last, count) == 0) {
            last->count = count_add(last->count, count->count, 1);
            last->mispredicts = count_add(last->mispredicts, count->mispredicts, 1);
        } else {
            profile->counts.items[kept++] = *count;
        }
    }
    profile->counts.count = profile->tidy_count = kept;
}

void symbolized_profile_count(struct symbolized_profile *profile, struct symbolized_count count)
{
    count.from.name = intern(profile, count.from.name);
    count.to.name = intern(profile, count.to.name);
    vector_push(&profile->counts, count);
    if (profile->counts.count > 2 * profile->tidy_count + SMALLEST_TIDIED)
        symbolized_profile_tidy(profile);
}

static struct error *take_on_kind(struct symbolized_profile *profile,
                                  const struct symbolized_profile *from)
{
    if ((profile->has_branches || profile->has_samples) &&
        (from->has_branches || from->has_samples) && profile->bolted != from->bolted)
        return error_new("some inputs are of a binary that llvm-bolt wrote and others are not, "
                         "which one .fdata cannot mix; leave out one kind");
    profile->has_branches |= from->has_branches;
    profile->has_samples |= from->has_samples;
    profile->bolted |= from->bolted;
    // Keep the alphabetically first event, so that the order of the inputs does not matter.
    if (from->event && (!profile->event || strcmp(from->event, profile->event) < 0)) {
        free(profile->event);
        profile->event = xstrdup(from->event);
    }
    if (profile->has_branches && profile->has_samples)
        return error_new("some inputs hold branches and others plain samples, which one .fdata "
                         "cannot mix; leave out the plain ones");
    return NULL;
}

struct error *symbolized_profile_add(struct symbolized_profile *profile,
                                     const struct symbolized_profile *from)
{
    TRY(take_on_kind(profile, from));
    vector_each (count, &from->counts)
        symbolized_profile_count(profile, *count);
    return NULL;
}

// `names` caches the name of each function.
static struct symbolized_site name_site(struct symbolized_profile *profile,
                                        const struct function_table *table, struct u64_map *names,
                                        struct site site)
{
    if (!site.function)
        return (struct symbolized_site){.name = "[unknown]"};
    struct u64_slot *slot = u64_map_insert(names, site.function->start.v);
    if (!slot->pointer) {
        AUTO_FREE char *name = function_bolt_name(table, site.function);
        slot->pointer = (void *)intern(profile, name);
    }
    return (struct symbolized_site){slot->pointer, site_offset(site), SITE_CODE};
}

struct error *symbolized_profile_add_linked(struct symbolized_profile *profile,
                                            const struct linked_profile *linked,
                                            const edge_list *edges)
{
    const struct function_table *table = &linked->functions;
    TRY(take_on_kind(profile, &(struct symbolized_profile){
                                  .has_branches = edges->count,
                                  .has_samples = linked->samples.count,
                                  .bolted = table->bat.count,
                                  .event = linked->samples.count ? PLAIN_SAMPLE_EVENT : NULL}));
    AUTO(u64_map_clear) struct u64_map names = {0};
    vector_each (edge, edges)
        vector_push(&profile->counts,
                    (struct symbolized_count){name_site(profile, table, &names, edge->from),
                                              name_site(profile, table, &names, edge->to),
                                              edge->count, edge->mispredicts});
    vector_each (sample, &linked->samples) {
        struct site site = translation_of_site(table, sample->site, false);
        vector_push(&profile->counts,
                    (struct symbolized_count){.from = name_site(profile, table, &names, site),
                                              .count = sample->count});
    }
    return NULL;
}

size_t symbolized_profile_bytes(const struct symbolized_profile *profile)
{
    return profile->counts.capacity * sizeof(struct symbolized_count) +
           profile->names.capacity * sizeof(struct u64_slot);
}

void symbolized_profile_clear(struct symbolized_profile *profile)
{
    u64_map_each (slot, &profile->names)
        free(slot->pointer);
    u64_map_clear(&profile->names);
    vector_free(&profile->counts);
    free(profile->event);
    *profile = (struct symbolized_profile){0};
}
