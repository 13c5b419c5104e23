#include "aggregator/resolve/heat.h"

enum {
    LONGEST_RANGE = 64 << 10,
};

static int by_start(const void *left, const void *right)
{
    const struct heat_bucket *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v);
}

static int sections_by_start(const void *left, const void *right)
{
    const struct heat_section *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v);
}

static void add_range(struct u64_map *counts, const struct elf_image *image, file_off first,
                      file_off last, uint64_t count)
{
    link_addr start, end;
    if (!elf_image_link_address(image, first, &start) ||
        !elf_image_link_address(image, last, &end) || end.v - start.v > LONGEST_RANGE)
        return;
    for (uint64_t bucket = start.v / HEAT_LINE_BYTES; bucket <= end.v / HEAT_LINE_BYTES; bucket++)
        u64_map_insert(counts, bucket)->count += count;
}

static void count_in(struct heat_section *section, const struct heat_bucket *bucket)
{
    section->count += bucket->count;
    section->buckets_hit++;
}

static void reset_section(struct heat_section *section, uint64_t bucket_bytes)
{
    section->count = section->buckets_hit = 0;
    section->buckets =
        (section->end.v + bucket_bytes - 1) / bucket_bytes - section->start.v / bucket_bytes;
}

// `heat->sections` must already be filled.
static void fill(struct heat *heat, const struct u64_map *counts)
{
    u64_map_each (slot, counts)
        vector_push(&heat->buckets,
                    (struct heat_bucket){{slot->key * heat->bucket_bytes}, slot->count});
    vector_sort(&heat->buckets, by_start);
    vector_each (section, &heat->sections)
        reset_section(section, heat->bucket_bytes);
    reset_section(&heat->hot_text, heat->bucket_bytes);
    vector_each (bucket, &heat->buckets) {
        heat->total += bucket->count;
        struct heat_section *section = (struct heat_section *)heat_section_of(heat, bucket->start);
        if (section)
            count_in(section, bucket);
        else
            heat->unmapped += bucket->count;
        if (bucket->start.v >= heat->hot_text.start.v && bucket->start.v < heat->hot_text.end.v)
            count_in(&heat->hot_text, bucket);
    }
}

void heat_measure(struct heat *heat, const struct binary *binary,
                  const struct function_table *table)
{
    *heat = (struct heat){.bucket_bytes = HEAT_LINE_BYTES,
                          .hot_text = {.name = "[hot text]",
                                       .start = symbols_address_of(&table->symbols, "__hot_start"),
                                       .end = symbols_address_of(&table->symbols, "__hot_end")}};
    for (struct elf_section section = {0}; elf_section_next(table->elf, &section);) {
        const GElf_Shdr *header = &section.header;
        if (elf_section_is_code(header) && header->sh_size)
            vector_push(&heat->sections,
                        (struct heat_section){.name = section.name,
                                              .start = {header->sh_addr},
                                              .end = {header->sh_addr + header->sh_size}});
    }
    vector_sort(&heat->sections, sections_by_start);
    AUTO(u64_map_clear) struct u64_map counts = {0};
    trace_table_each (trace, &binary->traces) {
        if (trace->key.end.v != NO_OFFSET)
            add_range(&counts, table->image, trace->key.to, trace->key.end, trace->count);
    }
    trace_table_each (sample, &binary->plain_samples) {
        if (!binary->traces.count)
            add_range(&counts, table->image, sample->key.from, sample->key.from, sample->count);
    }
    fill(heat, &counts);
}

void heat_coarsen(struct heat *heat, const struct heat *fine, uint64_t bucket_bytes)
{
    *heat = (struct heat){.bucket_bytes = bucket_bytes, .hot_text = fine->hot_text};
    vector_each (section, &fine->sections)
        vector_push(&heat->sections, *section);
    AUTO(u64_map_clear) struct u64_map counts = {0};
    vector_each (bucket, &fine->buckets)
        u64_map_insert(&counts, bucket->start.v / bucket_bytes)->count += bucket->count;
    fill(heat, &counts);
}

void heat_deinit(struct heat *heat)
{
    vector_free(&heat->buckets);
    vector_free(&heat->sections);
}

const struct heat_section *heat_section_of(const struct heat *heat, link_addr bucket)
{
    size_t first = vector_upper_bound(&heat->sections, end.v, bucket.v);
    const struct heat_section *section =
        first < heat->sections.count ? &heat->sections.items[first] : NULL;
    return section && section->start.v < bucket.v + heat->bucket_bytes ? section : NULL;
}

uint64_t *heat_ranked_counts(const struct heat *heat)
{
    uint64_t *counts = xcalloc(heat->buckets.count, sizeof *counts);
    for (size_t i = 0; i < heat->buckets.count; i++)
        counts[i] = heat->buckets.items[i].count;
    qsort(counts, heat->buckets.count, sizeof *counts, counts_largest_first);
    return counts;
}

size_t heat_buckets_holding(const struct heat *heat, double share)
{
    AUTO_FREE uint64_t *counts = heat_ranked_counts(heat);
    size_t taken = 0;
    for (uint64_t sum = 0;
         taken < heat->buckets.count && (double)sum < share * (double)heat->total;)
        sum += counts[taken++];
    return taken;
}
