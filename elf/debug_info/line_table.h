// Runs one unit's DWARF line program. libdw would refuse the 32-bit discriminators that clang
// writes, and would mix the rows of discarded code in with the rest.
#pragma once

#include "base/cursor.h"
#include "elf/debug_info/file_table.h"
#include "elf/debug_info/scope.h"
#include "elf/image.h"

struct line_row {
    link_addr address;
    struct source_position position; // up to the next row; all zeros after a sequence's end
    uint32_t opening_line;           // of the first row at this address
    uint32_t file;                   // an index into the paths of line_table_read_files()
};

// By address, with one row for each.
typedef VECTOR(struct line_row) line_table;

// `program` starts at the unit's header. Sequences that start outside the image's code are left
// out. False if it is malformed.
bool line_table_read(line_table *table, struct cursor program, const struct elf_image *image);
struct source_position line_table_find(const line_table *table, link_addr address);
// The line of the first row at exactly this address, or 0. At a function's entry this is the line
// of the function itself, whereas line_table_find() may give that of its first statement.
uint32_t line_table_opening_line(const line_table *table, link_addr address);
// As file_table_read(), for the same `program`.
void line_table_read_files(string_list *paths, struct cursor program,
                           const struct dwarf_bytes *sections, const char *unit_directory);
