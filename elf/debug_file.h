// Finds the separate file that holds a stripped binary's symbols.
#pragma once

#include "elf/image.h"

// Looks under `.build-id/` in each of `directories` (which may be NULL) and in /usr/lib/debug, then
// where `.gnu_debuglink` points, both here and under the image's root. A candidate counts only if
// its build ID, or for want of one the link's checksum, agrees, and it has a symbol table. NULL if
// none does.
struct elf_image *debug_file_find(const struct elf_image *image, const string_list *directories);
