#include "elf/debug_info/dwarf_sections.h"

#include <dwarf.h>

struct index {
    uint32_t version, columns, units, slots;
    struct cursor ids, rows, column_kinds, offsets, sizes;
};

static struct cursor take_table(struct cursor *in, uint64_t count, size_t size)
{
    const void *start = cursor_take(in, count, size);
    return start ? cursor_over(start, count * size) : cursor_over("", 0);
}

static uint64_t entry_of(struct cursor table, uint64_t index, size_t size)
{
    cursor_take(&table, index, size);
    return cursor_uint(&table, size);
}

static bool read_index(struct cursor in, struct index *index)
{
    index->version = cursor_u32(&in);
    index->columns = cursor_u32(&in);
    index->units = cursor_u32(&in);
    index->slots = cursor_u32(&in);
    uint64_t cells = (uint64_t)index->units * index->columns;
    index->ids = take_table(&in, index->slots, sizeof(uint64_t));
    index->rows = take_table(&in, index->slots, sizeof(uint32_t));
    index->column_kinds = take_table(&in, index->columns, sizeof(uint32_t));
    index->offsets = take_table(&in, cells, sizeof(uint32_t));
    index->sizes = take_table(&in, cells, sizeof(uint32_t));
    return !in.failed && (index->version == 2 || index->version == 5);
}

// Rows count from 1, and 0 marks an empty slot.
static uint64_t find_row(const struct index *index, uint64_t unit_id)
{
    uint64_t mask = index->slots - 1, step = unit_id >> 32 | 1;
    for (uint64_t tries = 0; tries < index->slots; tries++) {
        uint64_t slot = (unit_id + tries * step) & mask;
        uint64_t row = entry_of(index->rows, slot, sizeof(uint32_t));
        if (!row || entry_of(index->ids, slot, sizeof(uint64_t)) == unit_id)
            return row;
    }
    return 0;
}

// NULL for a section that we do not read.
static struct cursor *section_of(struct dwarf_bytes *bytes, const struct index *index,
                                 uint64_t kind)
{
    switch (kind) {
    case DW_SECT_INFO:
        return &bytes->of[DEBUG_INFO];
    case DW_SECT_ABBREV:
        return &bytes->of[DEBUG_ABBREV];
    case DW_SECT_STR_OFFSETS:
        return &bytes->of[DEBUG_STR_OFFSETS];
    case DW_SECT_RNGLISTS:
        return index->version == 5 ? &bytes->of[DEBUG_RNGLISTS] : NULL;
    default:
        return NULL;
    }
}

bool package_index_select(struct dwarf_bytes *bytes, uint64_t unit_id)
{
    struct index index;
    uint64_t row = read_index(bytes->of[DEBUG_CU_INDEX], &index) ? find_row(&index, unit_id) : 0;
    if (!row || row > index.units)
        return false;
    for (uint32_t column = 0; column < index.columns; column++) {
        uint64_t kind = entry_of(index.column_kinds, column, sizeof(uint32_t));
        if (kind < DW_SECT_INFO || kind > DW_SECT_RNGLISTS)
            return false;
        struct cursor *section = section_of(bytes, &index, kind);
        if (!section)
            continue;
        uint64_t cell = (row - 1) * index.columns + column;
        struct cursor whole = *section;
        cursor_take(&whole, entry_of(index.offsets, cell, sizeof(uint32_t)), 1);
        *section = take_table(&whole, entry_of(index.sizes, cell, sizeof(uint32_t)), 1);
        if (whole.failed)
            return false;
    }
    return true;
}
