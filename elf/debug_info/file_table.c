#include "elf/debug_info/file_table.h"

#include <dwarf.h>

enum {
    ENTRY_LIMIT = 1 << 16,
    PATH_LIMIT = 4096,
};

struct entry {
    const char *name; // may be NULL
    uint64_t directory;
};

typedef VECTOR(struct entry) entry_list;

static const char *string_at(struct cursor section, uint64_t offset)
{
    if (offset >= cursor_left(&section))
        return NULL;
    cursor_take(&section, offset, 1);
    return cursor_string(&section);
}

// Gives a string as `name`, and a number as `directory`.
static struct entry read_value(struct file_tables *tables, const struct dwarf_bytes *sections,
                               uint64_t form)
{
    struct cursor *in = &tables->bytes;
    switch (form) {
    case DW_FORM_string:
        return (struct entry){.name = cursor_string(in)};
    case DW_FORM_strp:
    case DW_FORM_line_strp: {
        struct cursor strings = sections->of[form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR];
        return (struct entry){.name = string_at(strings, cursor_uint(in, tables->offset_size))};
    }
    case DW_FORM_udata:
        return (struct entry){.directory = cursor_uleb(in)};
    case DW_FORM_data1:
        return (struct entry){.directory = cursor_u8(in)};
    case DW_FORM_data2:
        return (struct entry){.directory = cursor_uint(in, 2)};
    case DW_FORM_data4:
        return (struct entry){.directory = cursor_u32(in)};
    case DW_FORM_data8:
        return (struct entry){.directory = cursor_u64(in)};
    case DW_FORM_data16:
        cursor_take(in, 16, 1);
        break;
    case DW_FORM_block:
        cursor_take(in, cursor_uleb(in), 1);
        break;
    default:
        in->failed = true;
    }
    return (struct entry){0};
}

// From version 5, each table starts by saying which fields its entries have.
static void read_described(struct file_tables *tables, const struct dwarf_bytes *sections,
                           entry_list *entries)
{
    struct cursor *in = &tables->bytes;
    unsigned fields = cursor_u8(in);
    const struct cursor description = *in;
    for (unsigned i = 0; i < 2 * fields; i++)
        cursor_uleb(in);
    uint64_t count = cursor_uleb(in);
    in->failed |= count > ENTRY_LIMIT;
    for (; count && !in->failed; count--) {
        struct cursor field = description;
        struct entry entry = {0};
        for (unsigned i = 0; i < fields; i++) {
            uint64_t content = cursor_uleb(&field);
            struct entry value = read_value(tables, sections, cursor_uleb(&field));
            if (content == DW_LNCT_path)
                entry.name = value.name;
            else if (content == DW_LNCT_directory_index)
                entry.directory = value.directory;
        }
        if (!in->failed)
            vector_push(entries, entry);
    }
}

// Before version 5, an empty name ends a table, and indexes start from 1.
static void read_plain(struct cursor *in, bool are_files, entry_list *entries)
{
    vector_push(entries, (struct entry){0});
    for (const char *name; entries->count < ENTRY_LIMIT && *(name = cursor_string(in));) {
        vector_push(entries, (struct entry){name, are_files ? cursor_uleb(in) : 0});
        if (are_files) {
            cursor_uleb(in); // its time
            cursor_uleb(in); // its size
        }
    }
}

static char *joined(const char *directory, const char *name)
{
    if (!directory || !*directory || *name == '/')
        return xstrndup(name, PATH_LIMIT);
    return xasprintf("%.*s/%.*s", PATH_LIMIT, directory, PATH_LIMIT, name);
}

static char *path_of(const struct entry *file, const entry_list *directories,
                     const char *unit_directory)
{
    if (!file->name || !*file->name)
        return NULL;
    // Directory 0 is the unit's own.
    if (!file->directory || file->directory >= directories->count)
        return joined(unit_directory, file->name);
    AUTO_FREE char *within_unit = joined(directories->items[file->directory].name, file->name);
    return joined(unit_directory, within_unit);
}

void file_table_read(string_list *paths, struct file_tables tables,
                     const struct dwarf_bytes *sections, const char *unit_directory)
{
    AUTO_VECTOR entry_list directories = {0}, files = {0};
    if (tables.version >= 5) {
        read_described(&tables, sections, &directories);
        read_described(&tables, sections, &files);
    } else {
        read_plain(&tables.bytes, false, &directories);
        read_plain(&tables.bytes, true, &files);
    }
    if (directories.count && directories.items[0].name)
        unit_directory = directories.items[0].name;
    vector_each (file, &files)
        vector_push(paths, path_of(file, &directories, unit_directory));
}
