// Records the user's command.
#pragma once

#include "tools/optimize/selection.h"

// Runs it until the profile is enough, or the time or the runs are used up, adding to `directory`.
// `selection` must be empty, and gets the result, in which at least one binary is chosen. With
// `only_finds_binaries`, it stops as soon as one is.
MUST_USE struct error *training_run(struct job *job, const char *directory,
                                    bool only_finds_binaries, struct selection *selection);
// Records one run of another version.
MUST_USE struct error *training_record_variant(struct job *job, const char *directory,
                                               const struct variant *variant);
// Writes the profile into the directory of --keep.
MUST_USE struct error *training_keep(struct job *job, const char *directory);
