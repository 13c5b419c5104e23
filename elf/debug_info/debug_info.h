// What DWARF says of a binary's code. A unit is read when one of its addresses is first asked for,
// and the inlined calls of a function likewise.
#pragma once

#include "elf/debug_info/scope.h"
#include "elf/image.h"

struct code_range {
    link_addr start, end;
};

struct source_function {
    struct scope scope;
    VECTOR(struct code_range) parts; // several if the compiler split it
};

struct debug_info;

// `image` must outlive it. For `debug_directories`, see debug_file_find().
MUST_USE struct error *debug_info_open(const struct elf_image *image,
                                       const string_list *debug_directories,
                                       struct debug_info **info);
void debug_info_close(struct debug_info *info);

// Results are valid until debug_info_close(). Code whose function has no name or no first line in
// the DWARF gives NULL, or a place with no scope.
const struct source_function *debug_info_function(struct debug_info *info, link_addr address);
struct source_place debug_info_place(struct debug_info *info, link_addr address);
// The path of the source file, as the compiler saw it, and the line in that; or NULL.
const char *debug_info_line(struct debug_info *info, link_addr address, uint32_t *line);

// Fails if a file changed while it was read, or else with the first error met in a unit. The code
// of such a unit was treated as having no source.
MUST_USE struct error *debug_info_check(struct debug_info *info);

enum compiler {
    COMPILER_NONE = 0,
    COMPILER_OTHER = 1 << 0, // assemblers, Go
    COMPILER_GCC = 1 << 1,
    COMPILER_LLVM = 1 << 2,
};

// A mask of the compilers of the units read so far.
unsigned debug_info_compilers(const struct debug_info *info);
