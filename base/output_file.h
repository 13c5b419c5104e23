// A file that appears whole or not at all. Devices and pipes are written through instead. A link is
// followed, unless it is planted.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

#define OLD_SUFFIX ".old"
// For what is too small, or too doubtful, to take the place of what ends in OLD_SUFFIX.
#define MINOR_SUFFIX ".minor" OLD_SUFFIX

// All zeros is one that is not open.
struct output_file {
    FILE *stream;
    char *path;             // for messages
    int at;                 // the directory that the next two are relative to
    char *temporary, *name; // NULL if it is written through
    bool keeps_old; // may be set after output_file_open(): what it replaces gets one of those
                    // suffixes
};

// "-" is standard output.
MUST_USE struct error *output_file_open(struct output_file *file, const char *path);
// Writes to `temporary`, which must not exist, and follows no link. `at` must stay open.
MUST_USE struct error *output_file_open_at(struct output_file *file, int at, const char *temporary,
                                           const char *name, const char *path);
// Closes the stream; a `durable` file is then on disk. Only for work that must precede the commit.
MUST_USE struct error *output_file_finish(struct output_file *file, bool durable);
// Gives the file its name, in place of any other.
MUST_USE struct error *output_file_commit(struct output_file *file);
// Removes what has not been committed.
void output_file_deinit(struct output_file *file);

// For a file that is about to be replaced: adds `suffix` to its name, in place of any such file. It
// keeps its own name too where the file system has hard links. `path` is relative to `at`.
MUST_USE struct error *output_keep_as(int at, const char *path, const char *suffix);

// Finds out before long work whether `path` could be written, and leaves it as it is. A binary
// is refused.
MUST_USE struct error *output_file_check(const char *path);
bool output_starts_with(const char *path, const char *magic);
// Whether we are root, and it is another user's link, which could lead to any file, or their FIFO,
// which could hold us up for ever.
bool output_is_planted(const char *path);
