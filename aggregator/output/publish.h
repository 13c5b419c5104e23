// Writes a profile's files into the output directory.
#pragma once

#include "aggregator/compilers/keying.h"
#include "aggregator/formats/format.h"
#include "aggregator/formats/summary.h"

struct publish_options {
    const char *directory;
    format_set formats;
    bool append;
    size_t threads;                   // that may decode; 0 stands for 1
    VECTOR(struct elf_image *) named; // if any, only these get files, and they give the symbols
    string_list debug_directories;
    struct compiler_options compiler; // less the reader and the directories
};

// Finds out before a run whether its profile could be published.
MUST_USE struct error *publish_check(const struct publish_options *options);
// Adds the counts that the directory holds now, if any.
MUST_USE struct error *publish_add_stored(const struct publish_options *options,
                                          struct profile *profile);

// The raw profile goes first, and if that fails nothing changes. Each later file is tried whatever
// became of the others, and the first error is returned. Files of an earlier run
// that no longer hold are removed. When appending, `profile` takes in what was stored. `results`
// says what was written, even on failure, and `*stored`, unless that is NULL, is set once the
// counts are safe in the raw profile.
MUST_USE struct error *publish(const struct publish_options *options,
                               const struct run_description *run, struct profile *profile,
                               result_list *results, bool *stored);

// For counts that could not be stored: writes them under a new name, in the directory or else in
// $TMPDIR. Returns the path, or NULL.
char *publish_rescue(const struct publish_options *options, struct profile *profile);
