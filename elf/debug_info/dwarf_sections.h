// The DWARF sections of one file. We find and unpack them ourselves, and show libdw only their
// bytes, since what it can open depends on its version.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

#include <libelf.h>

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_TYPES,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_CU_INDEX,
    DEBUG_SUP,
    DWARF_SECTION_COUNT,
};

enum {
    DWARF_NAME_SIZE = 24,
};

extern const char DWARF_SECTION_NAMES[DWARF_SECTION_COUNT][DWARF_NAME_SIZE];

// A missing section is empty.
struct dwarf_bytes {
    struct cursor of[DWARF_SECTION_COUNT];
};

// Narrows the sections of a .dwp to one unit's parts, by its index (DWARF 5, or GNU's for DWARF 4).
// False if the index lacks the unit or is malformed.
bool package_index_select(struct dwarf_bytes *bytes, uint64_t unit_id);

// The file is mapped, unlike an image, so that only the units that are used take memory.
struct dwarf_sections {
    Elf *elf;
    struct dwarf_bytes bytes;
    VECTOR(void *) unpacked;
};

enum dwarf_half {
    DWARF_LINKED, // the sections that a linker keeps
    DWARF_SPLIT,  // those that end in ".dwo"
};

// Both fill a zeroed struct, which needs dwarf_sections_deinit() even after a failure. A file that
// is missing, or no ELF file, has no sections. The descriptor is not kept.
MUST_USE struct error *dwarf_sections_map(struct dwarf_sections *sections, int fd,
                                          enum dwarf_half half);
MUST_USE struct error *dwarf_sections_open(struct dwarf_sections *sections, const char *path,
                                           enum dwarf_half half);
// Leaves it zeroed.
void dwarf_sections_deinit(struct dwarf_sections *sections);
// Unmaps the pages that were read. They come back when they are used.
void dwarf_sections_release_pages(const struct dwarf_sections *sections);

static inline bool dwarf_sections_have(const struct dwarf_sections *sections,
                                       enum dwarf_section section)
{
    return cursor_left(&sections->bytes.of[section]);
}
