// The file to which dwz moved the DWARF that several binaries share. GNU's .gnu_debugaltlink names
// it, or DWARF 5's .debug_sup.
#pragma once

#include "elf/debug_info/companions.h"
#include "elf/debug_info/dwarf_sections.h"

// Fills a zeroed `supplement`, which needs dwarf_sections_deinit() even after a failure. It stays
// zeroed if `file` names none.
MUST_USE struct error *supplement_open(const struct dwarf_sections *file,
                                       const struct companions *companions,
                                       struct dwarf_sections *supplement);
