// Lets libdw read sections that lie anywhere in memory, without a copy.
#pragma once

#include "elf/debug_info/dwarf_sections.h"

#include <elfutils/libdw.h>

struct dwarf_view {
    struct view_headers *headers;
    Elf *elf;
    Dwarf *dwarf;
};

// Fills a zeroed view, which needs dwarf_view_deinit() even after a failure, and must not outlive
// the memory of `bytes`.
MUST_USE struct error *dwarf_view_init(struct dwarf_view *view, const struct dwarf_bytes *bytes);
// Leaves it zeroed.
void dwarf_view_deinit(struct dwarf_view *view);

// An attribute's raw number. Unlike libdw, this does not need the section that an offset points
// into. False if the attribute is NULL or not a number.
bool dwarf_stated_number(const Dwarf_Attribute *attribute, uint64_t *number);
