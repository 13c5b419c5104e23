// The output directory. Files appear whole or not at all, concurrent runs take turns, and no
// symbolic link planted in it is followed.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

struct directory {
    const char *path;
    int fd;
    bool is_our_turn;
};

// Creates it and its parents as needed, waits for our turn, and proves that it is writable.
MUST_USE struct error *directory_open(struct directory *directory, const char *path);
// Ends our turn, and removes a file that was not committed. Also safe after a failed open.
void directory_close(struct directory *directory);

// `*fd` is -1 if there is no such file.
MUST_USE struct error *directory_read(const struct directory *directory, const char *name, int *fd);

// One file is written at a time. It has no name of its own until it is committed.
MUST_USE struct error *directory_begin(const struct directory *directory, FILE **out);
// Closes `out`. A `durable` file is then on disk.
MUST_USE struct error *directory_finish(const struct directory *directory, FILE *out,
                                        const char *name, bool durable);
// Gives the finished file its name, in place of any other.
MUST_USE struct error *directory_commit(const struct directory *directory, const char *name);
