// Candidate paths for the .dwo, .dwp and dwz files that a binary's DWARF refers to. The caller
// checks each candidate's ID, so a wrong guess does no harm.
#pragma once

#include "elf/image.h"

struct companions {
    const struct elf_image *image;
    const struct elf_image *debug_file;   // may be NULL
    const string_list *debug_directories; // may be NULL
};

// Adds the paths to try for `name`. A relative name starts from `build_directory`, if not NULL.
void companions_by_name(const struct companions *companions, const char *name,
                        const char *build_directory, string_list *paths);
// The same for a file under .build-id/. The ID is in hexadecimal.
void companions_by_id(const struct companions *companions, const char *id, const char *extension,
                      string_list *paths);
