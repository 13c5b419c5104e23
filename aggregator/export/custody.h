// Makes sure that no file in the output directory is lost. A file is ours if summary.json lists it
// with the right checksum, and is kept as NAME.old when a run replaces it. Any other file that is
// in the way is renamed to NAME.~N~.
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

// Reads the set whose names end in `suffix`; "" for the current one.
void file_set_read(struct file_set *set, const struct directory *directory, const char *suffix);
void file_set_deinit(struct file_set *set);

// Fails if a file that is not ours has the name of the summary or of the raw profile.
MUST_USE struct error *custody_check(const struct directory *directory,
                                     const struct file_set *current);

// Call before creating `name`. Moves aside a file of that name that is not ours, with a warning.
MUST_USE struct error *custody_make_room(const struct directory *directory,
                                         const struct file_set *current, const char *name,
                                         string_list *warnings);

// Keeps the current files under OLD_SUFFIX, or under MINOR_SUFFIX if the old set is worth far more,
// and sets `*suffix` to the choice. Where there are hard links the files keep their own names too,
// so that readers never find one missing.
MUST_USE struct error *custody_keep(const struct directory *directory,
                                    const struct file_set *current, const char **suffix,
                                    string_list *warnings);

// Swaps the current set with the one that has `suffix`, and reads `current` again.
MUST_USE struct error *custody_swap(const struct directory *directory, struct file_set *current,
                                    const char *suffix, string_list *warnings);

// The CRC-32 by which a later run recognises the file; 0 if it cannot be read.
uint32_t custody_checksum(const struct directory *directory, const char *name);
