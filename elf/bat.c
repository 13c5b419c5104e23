#include "elf/bat.h"

#include "base/cursor.h"

static int by_start(const void *left, const void *right)
{
    const struct bat_function *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v);
}

static void add_entry(struct cursor *in, struct bat_function *function, struct bat_entry entry)
{
    const struct bat_entry *last =
        function->entries.count ? &function->entries.items[function->entries.count - 1] : NULL;
    in->failed |= last && last->output > entry.output;
    vector_push(&function->entries, entry);
}

static struct bat_function *add_function(bat_table *table, uint64_t start)
{
    vector_push(table, (struct bat_function){.start = {start}, .parent = {start}});
    return &table->items[table->count - 1];
}

// The layout of BOLT 15 and 16.
static void parse_fixed(struct cursor *in, bat_table *table)
{
    for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
        struct bat_function *function = add_function(table, cursor_u64(in));
        for (uint32_t entries = cursor_u32(in); entries && !in->failed; entries--) {
            uint32_t output = cursor_u32(in), input = cursor_u32(in);
            add_entry(in, function, (struct bat_entry){output, input & INT32_MAX, input >> 31});
        }
    }
    vector_sort(table, by_start);
    for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
        struct bat_function *cold =
            (struct bat_function *)bat_find(table, (link_addr){cursor_u64(in)});
        uint64_t parent = cursor_u64(in);
        if (cold)
            cold->parent.v = parent;
    }
}

// Addresses are deltas, which `*address` accumulates across all functions and entries.
static void parse_entries(struct cursor *in, struct bat_function *function, uint64_t *address,
                          uint64_t skew)
{
    uint64_t count = cursor_uleb(in), unmoved = cursor_uleb(in), value = 0;
    const uint8_t *is_branch = cursor_take(in, unmoved / 8 + (unmoved % 8 != 0), 1);
    for (uint64_t i = 0; i < count && is_branch && !in->failed; i++) {
        *address += cursor_uleb(in);
        uint64_t output = *address - function->start.v;
        value = i < unmoved ? (output + skew) << 1 | (is_branch[i / 8] >> i % 8 & 1)
                            : value + cursor_leb128(in, true);
        if (!(value & 1)) {
            cursor_u64(in);  // the block's hash
            cursor_uleb(in); // and its index
        }
        add_entry(in, function,
                  (struct bat_entry){(uint32_t)output, (uint32_t)value >> 1, value & 1});
    }
}

// The layout of BOLT 19 and later.
static void parse_compact(struct cursor *in, bat_table *table)
{
    uint64_t address = 0, hot_index = 0;
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
        struct bat_function *function = add_function(table, address += cursor_uleb(in));
        cursor_u64(in);  // its hash
        cursor_uleb(in); // and number of blocks
        uint64_t further_entry_points = cursor_uleb(in);
        parse_entries(in, function, &address, 0);
        for (; further_entry_points && !in->failed; further_entry_points--)
            cursor_uleb(in);
    }
    size_t hot_count = table->count;
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
        struct bat_function *function = add_function(table, address += cursor_uleb(in));
        hot_index += cursor_uleb(in);
        if ((in->failed |= hot_index >= hot_count))
            return;
        function->parent = table->items[hot_index].start;
        parse_entries(in, function, &address, cursor_uleb(in));
    }
    vector_sort(table, by_start);
}

// The table has no version, so the layout is the one that uses up all its bytes.
static bool bat_parse(const void *bytes, size_t size, bat_table *table)
{
    void (*const layouts[])(struct cursor *, bat_table *) = {parse_compact, parse_fixed};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct cursor in = cursor_over(bytes, size);
        layouts[i](&in, table);
        if (!in.failed && !cursor_left(&in))
            return true;
        bat_free(table);
    }
    return false;
}

struct error *bat_read(Elf *elf, bat_table *table)
{
    struct elf_section section;
    const Elf_Data *data = elf_section_named(elf, ".note.bolt_bat", &section)
                               ? elf_rawdata(section.handle, NULL)
                               : NULL;
    if (!data || !data->d_buf)
        return NULL;
    struct cursor in = cursor_over(data->d_buf, data->d_size);
    uint64_t name_size = cursor_u32(&in), size = cursor_u32(&in);
    cursor_take(&in, 1 + (name_size + 3) / 4, 4);
    const void *contents = cursor_take(&in, 1, size);
    if (!contents || !bat_parse(contents, size, table))
        return error_new(
            "its translation table is damaged, or from a BOLT whose layout p2b does not know "
            "(15, 16 and 19 to 22 are known); convert with that BOLT's perf2bolt");
    return NULL;
}

void bat_free(bat_table *table)
{
    vector_each (function, table)
        vector_free(&function->entries);
    vector_free(table);
}

const struct bat_function *bat_find(const bat_table *table, link_addr start)
{
    const struct bat_function *function = vector_floor(table, start.v, start.v);
    return function && function->start.v == start.v ? function : NULL;
}

uint32_t bat_translate(const struct bat_function *function, uint32_t offset, bool is_source)
{
    const struct bat_entry *entry = vector_floor(&function->entries, output, offset);
    if (!entry)
        return offset;
    return entry->input + (is_source ? 0 : offset - entry->output);
}
