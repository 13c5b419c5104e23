// Where in a binary's address space the counts lie, as BOLT's heat map has it: a range adds its
// count to every bucket that it touches.
#pragma once

#include "aggregator/model/binary.h"
#include "elf/functions.h"

enum {
    HEAT_LINE_BYTES = 64,
    HEAT_PAGE_BYTES = 4096,
};

struct heat_bucket {
    link_addr start;
    uint64_t count;
};

struct heat_section {
    const char *name; // lasts as long as the function table
    link_addr start, end;
    uint64_t count, buckets_hit, buckets;
};

struct heat {
    uint64_t bucket_bytes, total, unmapped;
    VECTOR(struct heat_bucket) buckets; // that were hit, by address
    // Code sections, by address. A bucket counts in the first that it touches.
    VECTOR(struct heat_section) sections;
    struct heat_section hot_text; // between BOLT's __hot_start and __hot_end, or empty
};

void heat_measure(struct heat *heat, const struct binary *binary,
                  const struct function_table *table);
// Adds the buckets of `fine` up into larger ones.
void heat_coarsen(struct heat *heat, const struct heat *fine, uint64_t bucket_bytes);
void heat_deinit(struct heat *heat);

// NULL if the bucket lies in none.
const struct heat_section *heat_section_of(const struct heat *heat, link_addr bucket);
// The counts of the buckets, hottest first, in a new array.
uint64_t *heat_ranked_counts(const struct heat *heat);
// How many of the hottest buckets hold this share of the total.
size_t heat_buckets_holding(const struct heat *heat, double share);
