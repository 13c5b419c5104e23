// Ties the binaries of a profile that was recorded elsewhere, or earlier, to files.
#pragma once

#include "aggregator/model/profile.h"

// Whether the file is surely the one that was recorded.
bool match_is_certain(const struct binary *recorded, const struct elf_image *image);

// Moves the counts of `recorded` to the binary that stands for `image`, which gets a copy of that.
// Other pointers to binaries stay valid, but the list changes.
MUST_USE struct error *match_adopt(struct profile *profile, struct binary *recorded,
                                   const struct elf_image *image, struct binary **adopted);

struct match {
    struct binary *binary; // NULL if nothing matches
    size_t namesakes;      // different files that went into it by name
};

// Adopts all that is `image` by build ID, and what has no build ID and one of the two base names.
// If nothing has its ID, `ignore_build_id` lets any of those names through.
MUST_USE struct error *match_image(struct profile *profile, const struct elf_image *image,
                                   const char *other_path, bool ignore_build_id,
                                   struct match *match);

// Whether it was seen under that path's base name.
bool match_is_namesake(const struct binary *recorded, const char *path);
