// Reads the address ranges of a split unit. They depend on its skeleton, which libdw cannot be
// told of.
#pragma once

#include "elf/debug_info/debug_info.h"
#include "elf/debug_info/dwarf_view.h"

typedef VECTOR(struct code_range) range_list;

struct range_lists {
    Dwarf_Half version;
    uint8_t offset_size;
    link_addr unit_start;
    struct cursor addresses; // the unit's part of .debug_addr
    struct cursor section;   // .debug_ranges before DWARF 5, then .debug_rnglists
    uint64_t base;           // where the unit's lists (in DWARF 5, their offsets) start
};

// Adds the ranges that a DW_AT_ranges stands for. False if they are malformed.
bool range_lists_read(const struct range_lists *lists, const Dwarf_Attribute *attribute,
                      range_list *ranges);
