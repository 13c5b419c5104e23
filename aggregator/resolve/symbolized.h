// Counts by function name and offset, as an .fdata holds them. They need no binary, and cannot be
// turned back into a raw profile.
#pragma once

#include "aggregator/resolve/edges.h"

// The values of .fdata.
enum symbolized_kind {
    SITE_UNKNOWN = 0,
    SITE_CODE = 1,
    SITE_UNKNOWN_DATA = 3,
    SITE_DATA = 4,
};

struct symbolized_site {
    const char *name; // not escaped; equal names of one profile are the same pointer
    uint64_t offset;
    enum symbolized_kind kind;
};

// A branch or a memory event; or a plain sample, whose `to` is zeroed.
struct symbolized_count {
    struct symbolized_site from, to;
    uint64_t count, mispredicts;
};

// All zeros is an empty profile.
struct symbolized_profile {
    VECTOR(struct symbolized_count) counts;
    size_t tidy_count; // when they were last tidied
    struct u64_map names;
    bool has_branches, has_samples;
    bool bolted; // translated from a binary that llvm-bolt wrote
    char *event; // of plain samples; may be NULL
};

// Copies the names.
void symbolized_profile_count(struct symbolized_profile *profile, struct symbolized_count count);
// Both fail if branches would meet plain samples, or translated counts others: BOLT cannot mix
// them.
MUST_USE struct error *symbolized_profile_add(struct symbolized_profile *profile,
                                              const struct symbolized_profile *from);
MUST_USE struct error *symbolized_profile_add_linked(struct symbolized_profile *profile,
                                                     const struct linked_profile *linked,
                                                     const edge_list *edges);

// Adds up repeats, and sorts by name and offset, memory events last.
void symbolized_profile_tidy(struct symbolized_profile *profile);
// About what it takes, less the text of the names.
size_t symbolized_profile_bytes(const struct symbolized_profile *profile);
void symbolized_profile_clear(struct symbolized_profile *profile);
