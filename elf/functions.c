#include "elf/functions.h"

#include "base/u64_map.h"
#include "elf/debug_file.h"
#include "elf/demangle.h"

#include <inttypes.h>
#include <string.h>

static uint32_t clamp_size(uint64_t size)
{
    return size > INT32_MAX ? INT32_MAX : (uint32_t)size;
}

// Assembly leaves functions without type or size, so any symbol in code starts one, unless it
// is an alias, lies inside a function, or is a local label that follows a function of no size.
static void add_symbol_functions(struct function_table *table, const unwind_entries *entries)
{
    struct function *previous = NULL;
    vector_each (symbol, &table->symbols) {
        if (!symbol->in_code)
            continue;
        if (previous && previous->start.v == symbol->address.v) {
            if (symbol->size > previous->size)
                previous->size = clamp_size(symbol->size);
            continue;
        }
        bool is_label = symbol->type == STT_NOTYPE && symbol->number;
        if (previous && (previous->size ? function_contains(previous, symbol->address) : is_label))
            continue;
        const struct unwind_entry *entry = vector_floor(entries, start.v, symbol->address.v);
        if (entry && entry->start.v != symbol->address.v)
            entry = NULL;
        uint64_t size = entry && entry->size > symbol->size ? entry->size : symbol->size;
        vector_push(&table->functions,
                    (struct function){.start = symbol->address,
                                      .size = clamp_size(size),
                                      .exception_table = {entry ? entry->exception_table.v : 0},
                                      .name = symbol->name,
                                      .number = symbol->number,
                                      .file = symbol->file,
                                      .file_name = symbol->file_name});
        previous = &table->functions.items[table->functions.count - 1];
    }
}

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v) ?: COMPARE(b->origin, a->origin);
}

static void add_unwind_functions(struct function_table *table, const unwind_entries *entries)
{
    AUTO_VECTOR VECTOR(struct function) found = {0};
    AUTO(u64_map_clear) struct u64_map exports = {0};
    exports_read(table->elf, &exports);
    vector_each (entry, entries) {
        const struct function *known = vector_floor(&table->functions, start.v, entry->start.v);
        if (known && (known->start.v == entry->start.v || function_contains(known, entry->start)))
            continue;
        vector_push(&found,
                    (struct function){.start = entry->start,
                                      .size = clamp_size(entry->size),
                                      .exception_table = entry->exception_table,
                                      .name = "",
                                      .exported_name = u64_map_pointer(&exports, entry->start.v),
                                      .origin = FUNCTION_FROM_UNWIND_ENTRY});
    }
    vector_each (function, &found)
        vector_push(&table->functions, *function);
}

// Sorts, and keeps one function for each start.
static void sort_functions(struct function_table *table)
{
    vector_sort(&table->functions, compare_functions);
    size_t kept = 0;
    vector_each (function, &table->functions) {
        if (!kept || table->functions.items[kept - 1].start.v != function->start.v)
            table->functions.items[kept++] = *function;
    }
    table->functions.count = kept;
}

// Clips each function at the next one, or at the end of its section. One of size 0 extends there.
static void limit_sizes(struct function_table *table)
{
    for (struct elf_section section = {0}; elf_section_next(table->elf, &section);) {
        if (!elf_section_is_code(&section.header))
            continue;
        uint64_t start = section.header.sh_addr, limit = start + section.header.sh_size;
        for (size_t i = vector_upper_bound(&table->functions, start.v, limit - 1);
             i-- > 0 && table->functions.items[i].start.v >= start;) {
            struct function *function = &table->functions.items[i];
            uint32_t room = clamp_size(limit - function->start.v);
            if (!function->size || function->size > room)
                function->size = room;
            limit = function->start.v;
        }
    }
    // Per-byte tables are allocated by this size, and a damaged file may claim any.
    uint32_t most =
        table->image->names_only ? UINT32_MAX : clamp_size((uint64_t)table->image->status.st_size);
    vector_each (function, &table->functions)
        function->size = function->size < most ? function->size : most;
}

// The length of the name less its `.cold` or `.cold.N`, or 0 if it has no such ending.
static size_t parent_name_length(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    if (!suffix)
        return 0;
    const char *rest = suffix + strlen(".cold");
    return rest[strspn(rest, ".0123456789")] ? 0 : (size_t)(suffix - name);
}

// A cold part belongs to the local function of that name in its own file, or else the global one.
static void link_parts(struct function_table *table)
{
    struct function *all = table->functions.items;
    AUTO(u64_map_clear) struct u64_map by_name = {0};
    bool any_cold = false;
    for (uint32_t i = 0; i < table->functions.count; i++) {
        all[i].next_part = i;
        any_cold = any_cold || parent_name_length(all[i].name);
    }
    if (!any_cold)
        return;
    // By symbol, since the part may be named after any alias of its parent.
    vector_each (symbol, &table->symbols) {
        if (symbol->type != STT_FUNC)
            continue;
        uint64_t hash = hash_text(symbol->name);
        u64_map_insert(&by_name, hash + symbol->file)->pointer = symbol;
        // Linkers make hidden functions local and list them under a file of their own.
        struct u64_slot *anywhere = u64_map_insert(&by_name, hash);
        if (!anywhere->pointer)
            anywhere->pointer = symbol;
    }
    for (uint32_t i = 0; i < table->functions.count; i++) {
        size_t length = parent_name_length(all[i].name);
        if (!length)
            continue;
        AUTO_FREE char *name = xstrndup(all[i].name, length);
        const struct symbol *symbol = u64_map_pointer(&by_name, hash_text(name) + all[i].file)
                                          ?: u64_map_pointer(&by_name, hash_text(name));
        if (!symbol || strcmp(symbol->name, name) != 0)
            continue;
        struct function *parent = vector_floor(&table->functions, start.v, symbol->address.v);
        if (parent && parent != &all[i] && all[i].next_part == i) {
            all[i].next_part = parent->next_part;
            parent->next_part = i;
        }
    }
}

static void read_symbols(struct function_table *table, const string_list *debug_directories)
{
    if (symbols_read(table->elf, &table->symbols, &table->code_marks)) {
        table->symbol_source = table->image->names_only ? SYMBOLS_KALLSYMS : SYMBOLS_OWN;
        return;
    }
    table->debug_file = debug_file_find(table->image, debug_directories);
    table->debug_elf = table->debug_file ? elf_handle_open(table->debug_file->fd) : NULL;
    if (table->debug_elf && symbols_read(table->debug_elf, &table->symbols, &table->code_marks))
        table->symbol_source = SYMBOLS_DEBUG_FILE;
}

static void number_within_files(symbol_list *symbols)
{
    AUTO(u64_map_clear) struct u64_map seen = {0};
    vector_each (symbol, symbols) {
        if (symbol->file_name)
            symbol->number = (uint32_t)++u64_map_insert(&seen, hash_u64(hash_text(symbol->name)) +
                                                                   hash_text(symbol->file_name))
                                 ->count;
    }
}

struct error *function_table_init(struct function_table *table, const struct elf_image *image,
                                  const string_list *debug_directories)
{
    *table = (struct function_table){.image = image, .elf = elf_handle_open(image->fd)};
    if (!table->elf)
        return error_new("it is no longer an ELF file");
    struct elf_section section;
    table->has_relocations = elf_section_named(table->elf, ".rela.text", &section) ||
                             elf_section_named(table->elf, ".bolt.org.text", &section);
    table->is_bolted = elf_section_named(table->elf, ".note.bolt_info", &section);
    read_symbols(table, debug_directories);
    TRY(bat_read(table->elf, &table->bat));
    if (table->bat.count)
        number_within_files(&table->symbols);
    if (image->origin)
        kernel_patches_read(&table->patches, image, &table->symbols);

    AUTO_VECTOR unwind_entries entries = {0};
    unwind_read_entries(table->elf, &entries);
    add_symbol_functions(table, &entries);
    plt_add_functions(table);
    sort_functions(table);
    add_unwind_functions(table, &entries);
    sort_functions(table);
    limit_sizes(table);
    link_parts(table);
    return NULL;
}

void function_table_deinit(struct function_table *table)
{
    vector_free(&table->functions);
    vector_free(&table->symbols);
    vector_free(&table->code_marks);
    bat_free(&table->bat);
    u64_map_clear(&table->patches.static_keys);
    elf_end(table->elf);
    elf_end(table->debug_elf);
    elf_image_close(table->debug_file);
    *table = (struct function_table){0};
}

const struct function *function_table_find(const struct function_table *table, link_addr address)
{
    const struct function *function = vector_floor(&table->functions, start.v, address.v);
    return function && function_contains(function, address) ? function : NULL;
}

char *function_bolt_name(const struct function_table *table, const struct function *function)
{
    if (function->origin == FUNCTION_FROM_UNWIND_ENTRY)
        return xasprintf("__BOLT_FDE_FUNCat%" PRIx64, function->start.v);
    if (function->origin == FUNCTION_PLT_HEADER)
        return xasprintf("__BOLT_PSEUDO_%s", function->name);
    const char *suffix = function->origin == FUNCTION_PLT_STUB ? "@PLT" : "";
    if (!function->number)
        return xasprintf("%s%s", function->name, suffix);
    const char *prefix = strncmp(function->name, ".L", 2) == 0 ? "PG" : "";
    if (table->bat.count && function->file_name)
        return xasprintf("%s%s/%s/%u", prefix, function->name, function->file_name,
                         function->number);
    return xasprintf("%s%s/%u%s", prefix, function->name, function->number, suffix);
}

char *function_shown_name(const struct function_table *table, const struct function *function)
{
    if (function->origin == FUNCTION_FROM_SYMBOL)
        return demangle(function->name);
    return function->exported_name ? demangle(function->exported_name)
                                   : function_bolt_name(table, function);
}
