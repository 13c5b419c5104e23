// Ties the binaries of a profile that was recorded elsewhere, or earlier, to files.
#pragma once

#include "aggregator/model/profile.h"

// Whether the file is surely the one that was recorded.
bool match_is_certain(const struct binary *recorded, const struct elf_image *image);

// Moves the counts of `recorded` to the profile's binary for `image`, and gives that binary a copy
// of the image. Pointers to binaries stay valid, but the profile's list changes.
MUST_USE struct error *match_adopt(struct profile *profile, struct binary *recorded,
                                   const struct elf_image *image, struct binary **adopted);

struct match {
    struct binary *binary; // NULL if nothing matches
    size_t namesakes;      // how many recorded files were matched by name only
};

// Adopts every binary with the build ID of `image`, and those without an ID whose base name is that
// of `image` or `other_path`. If no ID matches, `ignore_build_id` accepts any with those names.
MUST_USE struct error *match_image(struct profile *profile, const struct elf_image *image,
                                   const char *other_path, bool ignore_build_id,
                                   struct match *match);

// Whether it was seen under that path's base name.
bool match_is_namesake(const struct binary *recorded, const char *path);
