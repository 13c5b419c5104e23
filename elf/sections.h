// A thin layer over libelf, for the readers in this folder.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <gelf.h>

// NULL unless `fd` is an ELF file. All data read through a handle lives until elf_end().
Elf *elf_handle_open(int fd);

static inline void elf_handle_cleanup(Elf **elf)
{
    elf_end(*elf);
}

struct elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name; // never NULL
};

// Steps to the next section; start from a zeroed one.
bool elf_section_next(Elf *elf, struct elf_section *section);
bool elf_section_named(Elf *elf, const char *name, struct elf_section *section);
bool elf_section_of_type(Elf *elf, unsigned type, struct elf_section *section);

// NULL if the file holds no bytes for it.
Elf_Data *elf_section_data(const struct elf_section *section);
// The bytes of the section of that name. The cursor is empty and `failed` if there are none.
struct cursor elf_section_bytes(Elf *elf, const char *name);

// A section's bytes, decompressed if need be (zlib, zstd or ".zdebug"). The caller frees `*copy`,
// which may be NULL, once it is done with `bytes`.
MUST_USE struct error *elf_section_unpack(const struct elf_section *section, struct cursor *bytes,
                                          void **copy);

static inline bool elf_section_is_code(const GElf_Shdr *header)
{
    return (header->sh_flags & SHF_ALLOC) && (header->sh_flags & SHF_EXECINSTR);
}
