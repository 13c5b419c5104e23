#include "elf/debug_info/dwarf_file.h"

#include "elf/debug_file.h"
#include "elf/sections.h"

#include <dwarf.h>
#include <sys/mman.h>

enum {
    LARGE_FILE_BYTES = 32 << 20,
};

static bool find_debug_section(Elf *elf, const char *name, struct elf_section *section)
{
    AUTO_FREE char *plain = xasprintf(".debug_%s", name), *packed = xasprintf(".zdebug_%s", name);
    return (elf_section_named(elf, plain, section) || elf_section_named(elf, packed, section)) &&
           section->header.sh_type != SHT_NOBITS;
}

static bool map_if_it_has_lines(struct dwarf_file *file, const struct elf_image *image)
{
    elf_version(EV_CURRENT);
    AUTO(elf_handle_cleanup) Elf *elf = elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
    struct elf_section section;
    if (elf && find_debug_section(elf, "line", &section) &&
        find_debug_section(elf, "info", &section))
        file->elf = TAKE(elf);
    return file->elf;
}

// libdw passes over a section that it cannot unpack as if it were not there.
static struct error *check_unpacked(Elf *elf)
{
    static const char *const needed[] = {"info", "abbrev", "line",     "str",
                                         "addr", "ranges", "rnglists", "str_offsets"};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        struct elf_section section;
        if (find_debug_section(elf, needed[i], &section) &&
            section.header.sh_flags & SHF_COMPRESSED)
            return error_new(
                "this libdw cannot unpack its %s (zstd needs elfutils 0.189); link with "
                "-gz=zlib, or run objcopy --decompress-debug-sections",
                section.name);
    }
    return NULL;
}

struct error *dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
                              const string_list *debug_directories)
{
    mapping_guard_begin(&file->guard);
    if (!map_if_it_has_lines(file, image)) {
        file->debug_file = debug_file_find(image, debug_directories);
        if (!file->debug_file || !map_if_it_has_lines(file, file->debug_file))
            return error_new(
                "it has no line tables; build it with -g (for clang, "
                "-gline-tables-only -fdebug-info-for-profiling is enough), or name the "
                "place of its debug file with --debug-dir");
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    TRY(check_unpacked(file->elf));
    struct elf_section section;
    const Elf_Data *lines = file->dwarf && find_debug_section(file->elf, "line", &section)
                                ? elf_section_data(&section)
                                : NULL;
    if (!lines)
        return error_new("its DWARF cannot be read: %s", dwarf_errmsg(-1));
    file->line_programs = cursor_over(lines->d_buf, lines->d_size);
    if (elf_section_named(file->elf, ".gnu_debugaltlink", &section) && !dwarf_getalt(file->dwarf))
        return error_new("dwz moved part of its DWARF to a file that is missing; put that where "
                         "readelf -p .gnu_debugaltlink says");
    return NULL;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    elf_image_close(file->debug_file);
    mapping_guard_end(&file->guard);
}

struct error *dwarf_file_check(const struct dwarf_file *file)
{
    if (file->debug_file)
        TRY(elf_image_check_unchanged(file->debug_file, &file->debug_file->status));
    return file->guard.lost_pages ? error_new("a file with its DWARF " CHANGED_WHILE_READ) : NULL;
}

void dwarf_file_release_pages(const struct dwarf_file *file)
{
    // If libelf could not map the file, this is a copy from malloc(). At this size that is never
    // aligned to a page, and so madvise() refuses it.
    size_t size = 0;
    char *start = elf_rawfile(file->elf, &size);
    if (size > LARGE_FILE_BYTES)
        madvise(start, size, MADV_DONTNEED);
}

struct error *dwarf_file_unit_body(Dwarf_Die *unit, Dwarf_Die *body)
{
    Dwarf_Attribute attribute;
    const char *split = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute)
                                             ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
    *body = *unit;
    if (!split ||
        (dwarf_cu_info(unit->cu, NULL, NULL, NULL, body, NULL, NULL, NULL) == 0 && body->addr))
        return NULL;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return error_new(
        "its split DWARF needs %s, of the same build, beside it or in %s (a .dwp needs "
        "elfutils 0.191); keep the .dwo files, or build without -gsplit-dwarf",
        split, directory ?: "the build directory");
}
