// A kernel module's file has no addresses. This links a copy in memory as the kernel would, so that
// its code, symbols and DWARF read like any other binary's.
#pragma once

#include "elf/image.h"

// Replaces the image if it is a module's, and leaves any other alone. The new one has the origin
// ORIGIN_MODULE.
MUST_USE struct error *module_link_if_needed(struct elf_image **image);
