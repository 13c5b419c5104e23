// Reads many inputs side by side into one sum, which depends on neither their order nor the jobs.
#pragma once

#include "collector/fleet/gather.h"
#include "collector/recordings/reading.h"

// All zeros is an empty sum.
struct loaded {
    struct profile profile;
    struct symbolized_profile named;
    string_list warnings;        // each starts with its input's name
    string_list formats, events; // that occurred, sorted
    size_t fdata_inputs;         // those that were .fdata, with counts
    size_t empty_inputs;         // and with none
    struct gathering pieces;
};

// A missing input is reported before any is read. Of several errors, the first input's is returned.
MUST_USE struct error *load_all(struct loaded *loaded, const string_list *paths,
                                const struct reading_options *options, size_t jobs);
void loaded_deinit(struct loaded *loaded);
