// The names of source files, from the header of a unit's line program.
#pragma once

#include "elf/debug_info/dwarf_sections.h"

struct file_tables {
    struct cursor bytes; // from the start of the directories
    unsigned version;
    size_t offset_size;
};

// Fills the empty `paths`, by the index that the line program uses, as far as the tables can be
// read. An entry is NULL if it has no name. `unit_directory` may be NULL.
void file_table_read(string_list *paths, struct file_tables tables,
                     const struct dwarf_bytes *sections, const char *unit_directory);
