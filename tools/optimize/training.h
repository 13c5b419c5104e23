// Records the user's command.
#pragma once

#include "tools/optimize/selection.h"

enum training_kind {
    TRAIN_PLAINLY,
    TRAIN_WITH_CONTEXTS,
    TRAIN_TO_FIND_BINARIES, // stops as soon as one is chosen
};

// Runs it until the profile is enough, or the time or the runs are used up, adding to `directory`.
// `selection` must be empty, and gets the result, in which at least one binary is chosen.
MUST_USE struct error *training_run(struct job *job, const char *directory, enum training_kind kind,
                                    struct selection *selection);
// Records one run of another version.
MUST_USE struct error *training_record_variant(struct job *job, const char *directory,
                                               const struct variant *variant);
// Writes the profile into the directory of --keep.
MUST_USE struct error *training_keep(struct job *job, const char *directory);
