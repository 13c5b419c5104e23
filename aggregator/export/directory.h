// The output directory. Files appear whole or not at all, concurrent runs take turns, and no
// symbolic link planted in it is followed.
#pragma once

#include "base/output_file.h"

struct directory {
    const char *path;
    int fd;
};

// Creates the path, waits for an exclusive lock, and checks that the directory is writable.
MUST_USE struct error *directory_open(struct directory *directory, const char *path);
// Releases the lock. Also safe after a failed open.
void directory_close(struct directory *directory);

// `*fd` is -1 if there is no such file.
MUST_USE struct error *directory_read(const struct directory *directory, const char *name, int *fd);

// Opens a file that will be `name` once it is committed. Only one may be open at a time.
MUST_USE struct error *directory_begin(const struct directory *directory, const char *name,
                                       struct output_file *file);
