// The part of a unit that -gsplit-dwarf keeps out of the binary: in a .dwo, in the object file, or
// in a .dwp package.
#pragma once

#include "elf/debug_info/dwarf_file.h"
#include "elf/debug_info/range_lists.h"

struct split_unit {
    struct dwarf_sections own_file; // zeroed if it is in a package
    struct dwarf_view view;
    Dwarf_Die die;
    struct range_lists range_lists;
};

// Sets `*unit` to NULL if the DIE is not a skeleton. The result must not outlive `file`.
MUST_USE struct error *split_unit_open(struct dwarf_file *file, Dwarf_Die *skeleton,
                                       struct split_unit **unit);
void split_unit_close(struct split_unit *unit);
