// An ELF file in memory that has names and no code, so that the kernel's own list of symbols can
// take the place of a file.
#pragma once

#include "elf/image.h"

struct code_name {
    uint64_t offset; // from the origin
    const char *name;
    bool local;
};

typedef VECTOR(struct code_name) code_name_list;

// Each name is a function that reaches to the next one, or to `size`.
MUST_USE struct error *name_image_create(const code_name_list *names, uint64_t size,
                                         enum elf_origin origin, const char *build_id,
                                         struct elf_image **image);
