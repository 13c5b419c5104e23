#include "elf/debug_info/dwarf_view.h"

#include <dwarf.h>

enum {
    NAMES_SECTION = 1,
    FIRST_DWARF_SECTION = 2,
};

// An ELF file whose DWARF sections hold one byte each, until libelf's descriptors of them are
// pointed at the real ones. Sections added by elf_newdata() would not do, as newer versions of
// libdw ask for raw data.
struct view_headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[FIRST_DWARF_SECTION + DWARF_SECTION_COUNT];
    char names[sizeof DWARF_SECTION_NAMES];
};

static bool is_shown(const struct dwarf_bytes *bytes, enum dwarf_section which)
{
    // libdw refuses a file with neither units nor lines, and dwz may write one of strings alone.
    return which == DEBUG_LINE || (which != DEBUG_CU_INDEX && cursor_left(&bytes->of[which]));
}

static struct view_headers *make_headers(const struct dwarf_bytes *bytes)
{
    struct view_headers *headers = xcalloc(1, sizeof *headers);
    headers->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct view_headers, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = COUNT_OF(headers->sections),
        .e_shstrndx = NAMES_SECTION,
    };
    memcpy(headers->names, DWARF_SECTION_NAMES, sizeof headers->names);
    headers->sections[NAMES_SECTION] = (Elf64_Shdr){
        .sh_name = DWARF_NAME_SIZE - 1, // an empty string
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct view_headers, names),
        .sh_size = sizeof headers->names,
    };
    for (enum dwarf_section which = 0; which < DWARF_SECTION_COUNT; which++) {
        headers->sections[FIRST_DWARF_SECTION + which] = (Elf64_Shdr){
            .sh_name = which * DWARF_NAME_SIZE,
            .sh_type = is_shown(bytes, which) ? SHT_PROGBITS : SHT_NOBITS,
            .sh_size = 1,
        };
    }
    return headers;
}

static void point_at(Elf_Data *data, struct cursor bytes)
{
    // We built this ELF file, so libelf can fail only for lack of memory.
    if (!data)
        out_of_memory();
    data->d_buf = (void *)bytes.at;
    data->d_size = cursor_left(&bytes);
}

struct error *dwarf_view_init(struct dwarf_view *view, const struct dwarf_bytes *bytes)
{
    view->headers = make_headers(bytes);
    view->elf = elf_memory((char *)view->headers, sizeof *view->headers);
    for (enum dwarf_section which = 0; which < DWARF_SECTION_COUNT; which++) {
        if (!cursor_left(&bytes->of[which]))
            continue;
        Elf_Scn *section = elf_getscn(view->elf, FIRST_DWARF_SECTION + which);
        Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);
        point_at(raw, bytes->of[which]);
        point_at(converted, bytes->of[which]);
    }
    view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    return view->dwarf ? NULL : error_new("its DWARF cannot be read: %s", dwarf_errmsg(-1));
}

void dwarf_view_deinit(struct dwarf_view *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    free(view->headers);
    *view = (struct dwarf_view){0};
}

bool dwarf_stated_number(const Dwarf_Attribute *attribute, uint64_t *number)
{
    uint8_t offset_size;
    if (!attribute ||
        dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size) != 0)
        return false;
    Dwarf_Attribute plain = *attribute;
    plain.code = DW_AT_const_value;
    if (plain.form == DW_FORM_sec_offset)
        plain.form = offset_size == sizeof(uint32_t) ? DW_FORM_data4 : DW_FORM_data8;
    else if (plain.form == DW_FORM_ref_sup4)
        plain.form = DW_FORM_data4;
    else if (plain.form == DW_FORM_ref_sup8)
        plain.form = DW_FORM_data8;
    return dwarf_formudata(&plain, number) == 0;
}
