#include "elf/unwind.h"

#include "base/cursor.h"
#include "base/u64_map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    CALL_SITE_TABLE_LIMIT = 16 << 20
};

// Bytes together with the address they are loaded at, which relative pointers need.
struct loaded_bytes {
    struct cursor cursor;
    const uint8_t *first;
    link_addr address;
    size_t pointer_size;
};

static uint64_t read_value(struct loaded_bytes *bytes, uint8_t encoding)
{
    struct cursor *cursor = &bytes->cursor;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return cursor_uint(cursor, bytes->pointer_size);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return cursor_leb128(cursor, true);
    case DW_EH_PE_udata2:
        return cursor_uint(cursor, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_uint(cursor, 2);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

static link_addr read_pointer(struct loaded_bytes *bytes, uint8_t encoding)
{
    uint64_t here = bytes->address.v + (uint64_t)(bytes->cursor.at - bytes->first);
    uint64_t value = read_value(bytes, encoding);
    bool relative = (encoding & 0x70) == DW_EH_PE_pcrel;
    return (link_addr){value && relative ? here + value : value};
}

// How the FDEs of one CIE write their pointers.
struct encodings {
    uint8_t code, exception_table;
};

static struct encodings read_encodings(const Dwarf_CIE *cie, struct loaded_bytes bytes)
{
    struct encodings encodings = {DW_EH_PE_absptr, DW_EH_PE_omit};
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return encodings;
    bytes.cursor = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            encodings.code = cursor_u8(&bytes.cursor);
        else if (*letter == 'L')
            encodings.exception_table = cursor_u8(&bytes.cursor);
        else if (*letter == 'P')
            read_value(&bytes, cursor_u8(&bytes.cursor));
    }
    return encodings;
}

static void read_entry(const Dwarf_FDE *fde, struct encodings encodings, struct loaded_bytes bytes,
                       unwind_entries *entries)
{
    bytes.cursor = cursor_over(fde->start, (size_t)(fde->end - fde->start));
    struct unwind_entry entry = {.start = read_pointer(&bytes, encodings.code)};
    entry.size = read_value(&bytes, encodings.code);
    if (encodings.exception_table != DW_EH_PE_omit && cursor_uleb(&bytes.cursor))
        entry.exception_table = read_pointer(&bytes, encodings.exception_table);
    if (!bytes.cursor.failed && entry.start.v)
        vector_push(entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
    const struct unwind_entry *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v) ?: COMPARE(a->size, b->size);
}

void unwind_read_entries(Elf *elf, unwind_entries *entries)
{
    struct elf_section section;
    Elf_Data *data =
        elf_section_named(elf, ".eh_frame", &section) ? elf_section_data(&section) : NULL;
    if (!data)
        return;
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    struct loaded_bytes bytes = {.first = data->d_buf,
                                 .address = {section.header.sh_addr},
                                 .pointer_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4};
    AUTO(u64_map_clear) struct u64_map cies = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            struct encodings found = read_encodings(&entry.cie, bytes);
            u64_map_insert(&cies, at)->count = found.code | (unsigned)found.exception_table << 8;
            continue;
        }
        const struct u64_slot *cie = u64_map_find(&cies, entry.fde.CIE_pointer);
        if (cie)
            read_entry(&entry.fde,
                       (struct encodings){(uint8_t)cie->count, (uint8_t)(cie->count >> 8)}, bytes,
                       entries);
    }
    vector_sort(entries, compare_entries);
}

void unwind_read_landing_pads(const struct elf_image *image, link_addr start,
                              link_addr exception_table, link_addr_list *pads)
{
    // The header has no fixed length, and the table may end its segment.
    uint8_t header[32];
    size_t size = sizeof header;
    while (size && !elf_image_read(image, exception_table, header, size))
        size--;
    struct loaded_bytes bytes = {cursor_over(header, size), header, exception_table, 8};

    uint8_t base_encoding = cursor_u8(&bytes.cursor);
    link_addr base = base_encoding == DW_EH_PE_omit ? start : read_pointer(&bytes, base_encoding);
    if (cursor_u8(&bytes.cursor) != DW_EH_PE_omit)
        cursor_uleb(&bytes.cursor); // where the type table is
    uint8_t encoding = cursor_u8(&bytes.cursor);
    uint64_t table_size = cursor_uleb(&bytes.cursor);
    if (bytes.cursor.failed || table_size > CALL_SITE_TABLE_LIMIT)
        return;

    link_addr table_at = {exception_table.v + (uint64_t)(bytes.cursor.at - header)};
    AUTO_FREE uint8_t *table = xcalloc(table_size, 1);
    if (!elf_image_read(image, table_at, table, table_size))
        return;
    bytes = (struct loaded_bytes){cursor_over(table, table_size), table, table_at, 8};
    while (cursor_left(&bytes.cursor) && !bytes.cursor.failed) {
        read_value(&bytes, encoding); // the call site's start
        read_value(&bytes, encoding); // and length
        uint64_t pad = read_value(&bytes, encoding);
        cursor_uleb(&bytes.cursor); // the action
        if (pad && !bytes.cursor.failed)
            vector_push(pads, (link_addr){base.v + pad});
    }
}
