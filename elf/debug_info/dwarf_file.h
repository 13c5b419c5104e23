// Opens the DWARF of a binary, in the file itself or in its debug file.
#pragma once

#include "base/cursor.h"
#include "base/mapping_guard.h"
#include "elf/image.h"

#include <elfutils/libdw.h>

// It is mapped, unlike an image, so that only the units that are used take memory.
struct dwarf_file {
    struct elf_image *debug_file; // NULL if the binary has its own
    Elf *elf;
    Dwarf *dwarf;
    struct cursor line_programs;
    struct mapping_guard guard;
};

// Fills a zeroed file, which needs dwarf_file_deinit() even after a failure. For
// `debug_directories`, see debug_file_find().
MUST_USE struct error *dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
                                       const string_list *debug_directories);
void dwarf_file_deinit(struct dwarf_file *file);
// Fails if what was read cannot be trusted, as a file was cut or rewritten meanwhile.
MUST_USE struct error *dwarf_file_check(const struct dwarf_file *file);
// Unmaps the pages that were read. They come back when they are used.
void dwarf_file_release_pages(const struct dwarf_file *file);

// The DIE that holds a unit's functions: its own, or for a skeleton the one in its .dwo.
MUST_USE struct error *dwarf_file_unit_body(Dwarf_Die *unit, Dwarf_Die *body);
