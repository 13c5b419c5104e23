// Runs a command with other files in place of some of its binaries, under whatever names it uses
// for them, and without touching them. The command gets a mount namespace of its own in which the
// files are mounted over the originals. Where that is denied, the dynamic loader swaps them.
#pragma once

#include "tools/optimize/running/child.h"

struct replacement {
    char *path; // real, of the original
    char *file;
    bool is_alias; // `path` is a further copy or hard link, which need not be run
};

// One version of the program.
struct variant {
    const char *title; // for messages, such as "the original"
    VECTOR(struct replacement) replacements;
};

// Leaves the variant as it is if it has that path already.
void variant_add(struct variant *variant, const char *path, const char *file);
void variant_add_aliases(struct variant *variant, const string_list *paths, const char *file);
void variant_deinit(struct variant *variant);

// All zeros before substitution_begin().
struct substitution {
    const struct variant *variant;
    string_list copies; // of each replacement's file
    string_list environment;
};

// Makes new copies for each run, so that where a file happens to lie in memory favours no variant.
// They go beside the originals, for the sake of $ORIGIN, or else into `spare_directory`.
MUST_USE struct error *substitution_begin(struct substitution *substitution,
                                          const struct variant *variant,
                                          const char *spare_directory);
// Sets the members of `plan` that make it so. Its `argv` must be set.
void substitution_apply(const struct substitution *substitution, struct child_plan *plan);
// Removes the copies.
void substitution_deinit(struct substitution *substitution);

bool substitution_uses_mounts(void);
