#include "base/text.h"
#include "elf/debug_info/dwarf_file.h"
#include "elf/sections.h"

struct link {
    const char *name; // NULL if there is no link
    char *id;         // in hexadecimal: a build ID, or the checksum in .debug_sup
};

static void link_deinit(struct link *link)
{
    free(link->id);
}

// The binary and its supplement both have this section, with the same checksum.
static struct link read_debug_sup(const struct dwarf_sections *file)
{
    struct cursor in = file->bytes.of[DEBUG_SUP];
    if (!cursor_left(&in))
        return (struct link){0};
    cursor_take(&in, 3, 1); // the version, and which end this is
    const char *name = cursor_string(&in);
    uint64_t size = cursor_uleb(&in);
    const void *checksum = cursor_take(&in, size, 1);
    return (struct link){name, text_hex(checksum, checksum ? size : 0)};
}

static struct link read_link(const struct dwarf_sections *file)
{
    struct cursor in = elf_section_bytes(file->elf, ".gnu_debugaltlink");
    if (in.failed)
        return read_debug_sup(file);
    const char *name = cursor_string(&in);
    return (struct link){name, text_hex(in.at, cursor_left(&in))};
}

static bool has_id(const struct dwarf_sections *candidate, const char *path, const char *id)
{
    AUTO(link_deinit) struct link own = read_debug_sup(candidate);
    if (own.name)
        return !*own.name && strcmp(own.id, id) == 0;
    AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(path);
    return image && *id && strcmp(image->build_id, id) == 0;
}

struct error *supplement_open(struct dwarf_file *file)
{
    struct dwarf_sections *supplement = &file->supplement;
    AUTO(link_deinit) struct link link = read_link(&file->sections);
    if (!link.name)
        return NULL;
    AUTO(string_list_free) string_list paths = {0};
    companions_by_name(&file->companions, link.name, NULL, &paths);
    companions_by_id(&file->companions, link.id, ".debug", &paths);
    vector_each (path, &paths) {
        TRY(dwarf_sections_open(supplement, *path, DWARF_LINKED));
        bool has_dwarf = dwarf_sections_have(supplement, DEBUG_INFO) ||
                         dwarf_sections_have(supplement, DEBUG_STR);
        if (has_dwarf && has_id(supplement, *path, link.id))
            return NULL;
        dwarf_sections_deinit(supplement);
    }
    return error_new("dwz moved part of its DWARF to %s, which is missing or of another build; put "
                     "that beside it, or name its place with --debug-dir",
                     link.name);
}
