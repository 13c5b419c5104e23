// Finds the pieces below a directory, one at a time, so that a list of millions is never held.
#pragma once

#include "base/vector.h"

#include <dirent.h>
#include <stdbool.h>

struct tree_level {
    char *path;
    DIR *entries;
};

// Set `roots` and zero the rest. A root may be a file too, and is then taken whatever its name.
struct tree_walk {
    const string_list *roots;
    size_t next_root;
    VECTOR(struct tree_level) levels;
    string_list unreadable; // messages about directories
};

// A new string, or NULL after the last. Links to directories are not followed, and names that start
// with a dot are passed over.
char *tree_next(struct tree_walk *walk);
void tree_walk_deinit(struct tree_walk *walk);

bool tree_is_compacted(const char *path);
// Whether `path` is a piece, or a directory that has one below it.
bool tree_has_pieces(const char *path);
