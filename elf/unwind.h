// What the unwind tables tell about functions: their extents and their landing pads.
#pragma once

#include "elf/image.h"
#include "elf/sections.h"

struct unwind_entry {
    link_addr start;
    uint64_t size;
    link_addr exception_table; // the LSDA, or 0
};

typedef VECTOR(struct unwind_entry) unwind_entries;
typedef VECTOR(link_addr) link_addr_list;

// Appends the FDEs of .eh_frame, sorted by start. Entries that cannot be read are left out.
void unwind_read_entries(Elf *elf, unwind_entries *entries);

// Appends the landing pads that the exception table of the function at `start` names.
void unwind_read_landing_pads(const struct elf_image *image, link_addr start,
                              link_addr exception_table, link_addr_list *pads);
