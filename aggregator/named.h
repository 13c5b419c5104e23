// Counts by function name and offset, as an .fdata holds them. They need no binary, and cannot be
// turned back into a raw profile.
#pragma once

#include "aggregator/analysis/edges.h"

// The values of .fdata.
enum named_kind {
    NAMED_UNKNOWN = 0,
    NAMED_CODE = 1,
    NAMED_UNKNOWN_DATA = 3,
    NAMED_DATA = 4,
};

struct named_site {
    const char *name; // not escaped; equal names of one profile are the same pointer
    uint64_t offset;
    enum named_kind kind;
};

// A branch or a memory event; or a plain sample, whose `to` is zeroed.
struct named_count {
    struct named_site from, to;
    uint64_t count, mispredicts;
};

// All zeros is an empty profile.
struct named_profile {
    VECTOR(struct named_count) counts;
    size_t tidy_count; // when they were last tidied
    struct u64_map names;
    bool has_branches, has_samples;
    bool bolted; // translated from a binary that llvm-bolt wrote
    char *event; // of plain samples; may be NULL
};

// Copies the names.
void named_profile_count(struct named_profile *profile, struct named_count count);
// Both fail if branches would meet plain samples, or translated counts others: BOLT cannot mix
// them.
MUST_USE struct error *named_profile_add(struct named_profile *profile,
                                         const struct named_profile *from);
MUST_USE struct error *named_profile_add_linked(struct named_profile *profile,
                                                const struct linked_profile *linked,
                                                const edge_list *edges);

// Adds up repeats, and sorts by name and offset, memory events last.
void named_profile_tidy(struct named_profile *profile);
// About what it takes, less the text of the names.
size_t named_profile_bytes(const struct named_profile *profile);
void named_profile_clear(struct named_profile *profile);
