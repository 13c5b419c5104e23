#include "elf/sections.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>

Elf *elf_handle_open(int fd)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf && elf_kind(elf) == ELF_K_ELF)
        return elf;
    elf_end(elf);
    return NULL;
}

bool elf_section_next(Elf *elf, struct elf_section *section)
{
    size_t names;
    section->handle = elf_nextscn(elf, section->handle);
    if (!section->handle || !gelf_getshdr(section->handle, &section->header) ||
        elf_getshdrstrndx(elf, &names) != 0)
        return false;
    const char *name = elf_strptr(elf, names, section->header.sh_name);
    section->name = name ?: "";
    return true;
}

bool elf_section_named(Elf *elf, const char *name, struct elf_section *section)
{
    for (*section = (struct elf_section){0}; elf_section_next(elf, section);) {
        if (strcmp(section->name, name) == 0)
            return true;
    }
    return false;
}

bool elf_section_of_type(Elf *elf, unsigned type, struct elf_section *section)
{
    for (*section = (struct elf_section){0}; elf_section_next(elf, section);) {
        if (section->header.sh_type == type)
            return true;
    }
    return false;
}

Elf_Data *elf_section_data(const struct elf_section *section)
{
    errno = 0;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    // Treating the section as missing would silently give a different profile.
    if (!data && errno == ENOMEM)
        out_of_memory();
    return data && data->d_buf ? data : NULL;
}

struct cursor elf_section_bytes(Elf *elf, const char *name)
{
    struct elf_section section;
    const Elf_Data *data =
        elf_section_named(elf, name, &section) ? elf_section_data(&section) : NULL;
    return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){.failed = true};
}
