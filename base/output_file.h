// A file that appears whole or not at all, by renaming a temporary. Devices and pipes are written
// directly. Symbolic links are followed, unless output_is_planted().
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

#define OLD_SUFFIX ".old"
// For a replaced file that is too small or doubtful to overwrite the OLD_SUFFIX backup.
#define MINOR_SUFFIX ".minor" OLD_SUFFIX

// All zeros is a closed file.
struct output_file {
    FILE *stream;
    char *path;             // for messages
    int at;                 // the directory that the next two are relative to
    char *temporary, *name; // NULL if the path is written directly
    bool keeps_old;         // back up the replaced file; set this after output_file_open()
};

// "-" is standard output.
MUST_USE struct error *output_file_open(struct output_file *file, const char *path);
// Writes to `temporary`, which must not exist, and follows no link. `at` must stay open.
MUST_USE struct error *output_file_open_at(struct output_file *file, int at, const char *temporary,
                                           const char *name, const char *path);
// Closes the stream, and syncs it if `durable`. Optional: committing also closes it.
MUST_USE struct error *output_file_finish(struct output_file *file, bool durable);
// Gives the file its name, in place of any other.
MUST_USE struct error *output_file_commit(struct output_file *file);
// Removes what has not been committed.
void output_file_deinit(struct output_file *file);

// Backs up `path`, relative to `at`, as `path` + `suffix`, replacing any earlier backup. Uses a
// hard link if it can, so that `path` stays in place.
MUST_USE struct error *output_keep_as(int at, const char *path, const char *suffix);

// Finds out before long work whether `path` could be written, and leaves it as it is. A binary
// is refused.
MUST_USE struct error *output_file_check(const char *path);
bool output_starts_with(const char *path, const char *magic);
// Whether we are root and `path` is another user's symbolic link, which could lead to any file, or
// another user's FIFO, which could block us for ever.
bool output_is_planted(const char *path);
