// Unpacks debug sections. libelf knows zstd only from 0.189, and only if it was built with it.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "elf/sections.h"

// What the section holds, whether it is plain or packed with zlib, zstd or as a ".zdebug". `copy`
// gets the memory that the caller must free once it is done with `bytes`, or NULL.
MUST_USE struct error *elf_section_unpack(const struct elf_section *section, struct cursor *bytes,
                                          void **copy);
