// Opens the DWARF of a binary, in the file itself or in its debug file.
#pragma once

#include "base/mapping_guard.h"
#include "elf/debug_info/companions.h"
#include "elf/debug_info/dwarf_view.h"

struct dwarf_file {
    struct elf_image *debug_file; // NULL if the binary has its own
    struct companions companions;
    struct dwarf_sections sections, supplement;
    struct dwarf_view view, supplement_view;
    VECTOR(struct dwarf_sections) packages; // of split units
    bool has_sought_packages;
    struct mapping_guard guard;
};

// Fills a zeroed file, which needs dwarf_file_deinit() even after a failure. For
// `debug_directories`, which must outlive it, see debug_file_find().
MUST_USE struct error *dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
                                       const string_list *debug_directories);
void dwarf_file_deinit(struct dwarf_file *file);
// Fails if what was read cannot be trusted, as a file was cut or rewritten meanwhile.
MUST_USE struct error *dwarf_file_check(const struct dwarf_file *file);
// Unmaps the pages that were read. They come back when they are used.
void dwarf_file_release_pages(const struct dwarf_file *file);

// The DIE that an attribute refers to, which may be in the supplement. False if there is none.
bool dwarf_file_follow(const struct dwarf_file *file, Dwarf_Attribute *reference, Dwarf_Die *die);

// Opens the file to which dwz moved shared DWARF, as named by .gnu_debugaltlink or .debug_sup in
// `file->sections`. Leaves `file->supplement` zeroed if there is no such link.
MUST_USE struct error *supplement_open(struct dwarf_file *file);
