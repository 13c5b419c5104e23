#include "elf/debug_info/range_lists.h"

#include <dwarf.h>

static bool read_pairs(struct cursor in, uint64_t base, range_list *ranges)
{
    for (;;) {
        uint64_t start = cursor_u64(&in), end = cursor_u64(&in);
        if (in.failed || (!start && !end))
            return !in.failed;
        if (start == UINT64_MAX)
            base = end;
        else
            vector_push(ranges, (struct code_range){{base + start}, {base + end}});
    }
}

static uint64_t take_indexed_address(const struct range_lists *lists, struct cursor *in)
{
    struct cursor table = lists->addresses;
    cursor_take(&table, cursor_uleb(in), sizeof(uint64_t));
    uint64_t address = cursor_u64(&table);
    in->failed |= table.failed;
    return address;
}

static bool read_entries(const struct range_lists *lists, struct cursor in, range_list *ranges)
{
    uint64_t base = lists->unit_start.v;
    for (;;) {
        uint64_t start, end;
        // A read past the end gives the end of the list.
        switch (cursor_u8(&in)) {
        case DW_RLE_end_of_list:
            return !in.failed;
        case DW_RLE_base_addressx:
            base = take_indexed_address(lists, &in);
            continue;
        case DW_RLE_base_address:
            base = cursor_u64(&in);
            continue;
        case DW_RLE_offset_pair:
            start = base + cursor_uleb(&in);
            end = base + cursor_uleb(&in);
            break;
        case DW_RLE_startx_endx:
            start = take_indexed_address(lists, &in);
            end = take_indexed_address(lists, &in);
            break;
        case DW_RLE_startx_length:
            start = take_indexed_address(lists, &in);
            end = start + cursor_uleb(&in);
            break;
        case DW_RLE_start_end:
            start = cursor_u64(&in);
            end = cursor_u64(&in);
            break;
        case DW_RLE_start_length:
            start = cursor_u64(&in);
            end = start + cursor_uleb(&in);
            break;
        default:
            return false;
        }
        vector_push(ranges, (struct code_range){{start}, {end}});
    }
}

bool range_lists_read(const struct range_lists *lists, const Dwarf_Attribute *attribute,
                      range_list *ranges)
{
    uint64_t number;
    if (!dwarf_stated_number(attribute, &number))
        return false;
    struct cursor in = lists->section;
    if (lists->version < 5 || attribute->form == DW_FORM_rnglistx)
        cursor_take(&in, lists->base, 1);
    if (attribute->form == DW_FORM_rnglistx) {
        struct cursor offsets = in;
        cursor_take(&offsets, number, lists->offset_size);
        number = cursor_uint(&offsets, lists->offset_size);
        in.failed |= offsets.failed;
    }
    cursor_take(&in, number, 1);
    return lists->version < 5 ? read_pairs(in, lists->unit_start.v, ranges)
                              : read_entries(lists, in, ranges);
}
