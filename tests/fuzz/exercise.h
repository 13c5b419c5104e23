// Takes what a parser accepted through all that the commands would do with it.
#pragma once

#include "aggregator/model/profile.h"

// Every analysis and every format. A binary with no image gets a copy of `image`.
void exercise_profile(struct profile *profile, const struct elf_image *image);
// Makes up branches that fit the file's code, and does the same.
void exercise_file(const char *path);
