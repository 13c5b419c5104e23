// The functions that .dynsym names, which is all that is left of a stripped binary's symbols.
#pragma once

#include "base/u64_map.h"
#include "elf/sections.h"

// Maps each link address to a name, which lives as long as the handle. Of several names it takes
// the one that a programmer would call: `malloc`, not `__libc_malloc`.
void exports_read(Elf *elf, struct u64_map *names);
