// Sees that no file in the output directory is lost. Ours are those that summary.json lists, with
// the content that it says; they are kept as NAME.old when a run replaces them. Any other file that
// is in the way is renamed to NAME.~N~.
#pragma once

#include "aggregator/export/directory.h"
#include "aggregator/formats/summary.h"

// The files of one run, or of several that were appended. All zeros is an empty set.
struct file_set {
    earlier_summary rows; // whose `files` leave out any that is gone or has been changed
    bool has_summary, has_raw;
    bool run_failed;
    bool is_stale; // the raw profile is newer than the summary, as after a run that was killed
};

void file_set_read(struct file_set *set, const struct directory *directory);
void file_set_deinit(struct file_set *set);

// Fails if a file that is not ours has the name of the summary or of the raw profile.
MUST_USE struct error *custody_check(const struct directory *directory,
                                     const struct file_set *current);

// Call it before giving a file that name. A warning is added if one had to be moved.
MUST_USE struct error *custody_make_room(const struct directory *directory,
                                         const struct file_set *current, const char *name,
                                         string_list *warnings);

// Makes the current set the old one, in place of the one before; or the minor one, if the old set
// is worth far more. Gives the suffix that it chose. The files keep their own names too where the
// file system allows, so that readers never find one missing.
MUST_USE struct error *custody_keep(const struct directory *directory,
                                    const struct file_set *current, const char **suffix,
                                    string_list *warnings);

// Lets the current set and the one with that suffix change places, and reads `current` again.
MUST_USE struct error *custody_swap(const struct directory *directory, struct file_set *current,
                                    const char *suffix, string_list *warnings);

// By which a later run knows the file; 0 if it cannot be read.
uint32_t custody_checksum(const struct directory *directory, const char *name);
