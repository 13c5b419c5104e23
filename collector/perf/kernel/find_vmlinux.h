// Finds the file that the running kernel was made from.
#pragma once

#include "elf/image.h"

struct vmlinux_search {
    const char *path; // as given by the user, or NULL to look in the usual places
    const string_list *debug_directories;
};

// `*image` stays NULL if none is found. A given file that is another build is an error.
MUST_USE struct error *vmlinux_find(struct vmlinux_search search, const char *build_id,
                                    enum elf_origin origin, struct elf_image **image);
