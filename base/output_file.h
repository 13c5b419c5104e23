// A file that appears whole or not at all. Devices, pipes and links are written through instead,
// except that root replaces the links and pipes of other users.
#pragma once

#include "base/error.h"

#include <stdio.h>

// All zeros is one that is not open.
struct output_file {
    FILE *stream;
    char *path, *temporary;
};

// "-" is standard output.
MUST_USE struct error *output_file_open(struct output_file *file, const char *path);
MUST_USE struct error *output_file_commit(struct output_file *file);
// Removes what has not been committed.
void output_file_deinit(struct output_file *file);

// Finds out before long work whether `path` could be written, and leaves it as it is.
MUST_USE struct error *output_file_check(const char *path);
