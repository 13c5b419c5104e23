// Writes a profile's files into the output directory.
#pragma once

#include "aggregator/export/claim.h"
#include "aggregator/formats/format.h"
#include "aggregator/formats/summary.h"
#include "aggregator/resolve/compilers/source_keys.h"

// Fewer samples than this say nothing about a program.
enum {
    SAMPLES_THAT_COUNT = 10
};

struct publish_options {
    const char *directory;
    const char *directory_option; // that names it, for messages; NULL means -o
    format_set formats;
    bool append;
    bool is_conversion;               // so the counts may be ones that the directory holds
    size_t threads;                   // for decoding; 0 means 1
    VECTOR(struct elf_image *) named; // if any, only these get files, and they give the symbols
    string_list debug_directories;
    struct compiler_options compiler; // less the reader and the directories
};

// What the latest publish() did with the counts.
enum publish_outcome {
    PUBLISH_FAILED,   // they are not stored
    PUBLISH_WITHHELD, // they are too few to replace the directory's profiles, which stay
    PUBLISH_STORED,
};

// One run's use of the directory, in which it may publish many times. Set `options` and zero the
// rest.
struct publication {
    const struct publish_options *options;
    struct claim claim;
    struct stat own_raw; // as this run last wrote it
    enum publish_outcome outcome;
    const char *kept_as;  // the suffix of an earlier run's files, if they were replaced
    string_list warnings; // for the caller to print and free
};

// Finds out before a run whether its profile could be published, and claims the directory for it.
MUST_USE struct error *publication_open(struct publication *publication);
// Safe to repeat, and on one that was never opened.
void publication_close(struct publication *publication);

// Whether a file at `path` could be replaced by one of the directory's, or be taken for one.
bool publish_may_write(const struct publish_options *options, const char *path);

// Adds the counts that the directory holds now, if any.
MUST_USE struct error *publish_add_stored(const struct publish_options *options,
                                          struct profile *profile);

// Writes the raw profile first, and changes nothing if that fails. Then tries every other file, and
// returns the first error. When appending, the stored counts are added to `profile`. Otherwise an
// earlier run's files become the old set, or are swapped with it if it holds these very counts.
// `results` says what was written, even on failure.
MUST_USE struct error *publish(struct publication *publication, const struct run_description *run,
                               struct profile *profile, result_list *results);

// For counts that could not be stored: writes them under a new name, in the directory or else in
// $TMPDIR. Returns the path, or NULL.
char *publish_rescue(const struct publish_options *options, struct profile *profile);
