// The index of a .dwp, in DWARF 5's form or in GNU's for DWARF 4.
#pragma once

#include "elf/debug_info/dwarf_sections.h"

// Narrows a package's sections to the parts that are one unit's. False if the index lacks the unit
// or is malformed.
bool package_index_select(struct dwarf_bytes *bytes, uint64_t unit_id);
