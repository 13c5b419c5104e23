// The raw profile: counts by binary and file offset, and the totals that account for every record.
#pragma once

#include "aggregator/model/binary.h"
#include "aggregator/model/counters.h"

// All zeros is an empty profile.
struct profile {
    VECTOR(struct binary *) binaries; // sorted by ID
    counter_set counters;
};

// NULL if there is none.
struct binary *profile_find(const struct profile *profile, const struct binary_id *id);
// Finds the binary with this ID or adds it, and notes `path` for it. The pointer stays valid until
// the profile is tidied or cleared.
struct binary *profile_binary(struct profile *profile, const struct binary_id *id,
                              const char *path);

// Sets the worth of the counts that have none yet. Call it before adding another run.
void profile_set_worth(struct profile *profile, struct worth worth);

// Adds `from`, which is left empty.
void profile_absorb(struct profile *profile, struct profile *from);

// Adds `from`, with descriptors of its own for the images, so that another thread may use the sum.
void profile_add_copy(struct profile *profile, const struct profile *from);
// Empties the counts and counters, and keeps the binaries.
void profile_reset_counts(struct profile *profile);

// Drops binaries that were never hit. One whose file could not be opened joins the opened binary
// with its build ID, if there is exactly one.
void profile_tidy(struct profile *profile);

void profile_clear(struct profile *profile);
