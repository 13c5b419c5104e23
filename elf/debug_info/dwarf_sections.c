#include "elf/debug_info/dwarf_sections.h"

#include "base/file.h"
#include "base/text.h"
#include "elf/sections.h"

#include <dwarf.h>
#include <fcntl.h>
#include <sys/mman.h>

enum {
    LARGE_FILE_BYTES = 32 << 20,
};

const char DWARF_SECTION_NAMES[DWARF_SECTION_COUNT][DWARF_NAME_SIZE] = {
    [DEBUG_INFO] = ".debug_info",
    [DEBUG_TYPES] = ".debug_types",
    [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",
    [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_LINE] = ".debug_line",
    [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_ADDR] = ".debug_addr",
    [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists",
    [DEBUG_CU_INDEX] = ".debug_cu_index",
    [DEBUG_SUP] = ".debug_sup",
};

static bool is_named(const char *name, enum dwarf_section section, enum dwarf_half half)
{
    const char *stem = DWARF_SECTION_NAMES[section] + strlen(".");
    const char *ending = half == DWARF_SPLIT && section != DEBUG_CU_INDEX ? ".dwo" : "";
    if (*name++ != '.')
        return false;
    name += *name == 'z';
    return text_starts_with(name, stem) && strcmp(name + strlen(stem), ending) == 0;
}

static bool starts_with_type_unit(struct cursor info)
{
    if (cursor_u32(&info) == UINT32_MAX)
        cursor_u64(&info);
    return cursor_uint(&info, 2) >= 5 && cursor_u8(&info) == DW_UT_split_type;
}

static struct error *add_section(struct dwarf_sections *sections, enum dwarf_section which,
                                 const struct elf_section *section)
{
    struct cursor bytes;
    AUTO_FREE void *copy = NULL;
    TRY(elf_section_unpack(section, &bytes, &copy));
    // Until they are linked, type units have a section each.
    if (dwarf_sections_have(sections, which) &&
        (which != DEBUG_INFO || starts_with_type_unit(bytes)))
        return NULL;
    sections->bytes.of[which] = bytes;
    vector_push(&sections->unpacked, TAKE(copy));
    return NULL;
}

struct error *dwarf_sections_map(struct dwarf_sections *sections, int fd, enum dwarf_half half)
{
    for (enum dwarf_section which = 0; which < DWARF_SECTION_COUNT; which++)
        sections->bytes.of[which] = cursor_over("", 0);
    elf_version(EV_CURRENT);
    sections->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (gelf_getclass(sections->elf) != ELFCLASS64)
        return NULL;
    for (struct elf_section section = {0}; elf_section_next(sections->elf, &section);) {
        for (enum dwarf_section which = 0; which < DWARF_SECTION_COUNT; which++) {
            if (section.header.sh_type != SHT_NOBITS && is_named(section.name, which, half))
                TRY(add_section(sections, which, &section));
        }
    }
    elf_cntl(sections->elf, ELF_C_FDREAD);
    return NULL;
}

struct error *dwarf_sections_open(struct dwarf_sections *sections, const char *path,
                                  enum dwarf_half half)
{
    AUTO_CLOSE int fd = -1;
    error_free(file_open_regular(AT_FDCWD, path, &fd));
    return error_prefix(dwarf_sections_map(sections, fd, half), "%s: ", path);
}

void dwarf_sections_deinit(struct dwarf_sections *sections)
{
    vector_each (copy, &sections->unpacked)
        free(*copy);
    vector_free(&sections->unpacked);
    elf_end(sections->elf);
    *sections = (struct dwarf_sections){0};
}

void dwarf_sections_release_pages(const struct dwarf_sections *sections)
{
    // If libelf could not map the file, `start` comes from malloc(). A block this large is never
    // page-aligned, so madvise() refuses it and no data is lost.
    size_t size = 0;
    char *start = elf_rawfile(sections->elf, &size);
    if (size > LARGE_FILE_BYTES)
        madvise(start, size, MADV_DONTNEED);
}
