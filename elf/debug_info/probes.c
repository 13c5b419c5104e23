#include "elf/debug_info/probes.h"

#include <md5.h>

enum {
    KIND_MASK = 0x0f, // 0 for a block
    IS_SENTINEL = 0x20,
    HAS_DISCRIMINATOR = 0x40,
    IS_DELTA = 0x80,
    NESTING_LIMIT = 2000,
    AMBIGUOUS = 1, // as the address of a name that several functions have
};

struct description {
    uint64_t checksum;
    char name[];
};

struct probe_reader {
    struct probe_table *table;
    const struct function_table *functions;
    const bool *is_wanted;
    struct cursor in;
    struct u64_map addresses; // of symbols, by GUID
    link_addr last;
    bool is_absolute; // addresses are absolute, as before LLVM 16
    bool is_lost;     // `last` counts from a symbol that we do not have
    bool has_wanted;  // the function being read has a probe in a wanted function
};

static Elf *holder_of_probes(const struct function_table *functions)
{
    Elf *const files[] = {functions->elf, functions->debug_elf};
    struct elf_section section;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i] && elf_section_named(files[i], ".pseudo_probe", &section) &&
            elf_section_named(files[i], ".pseudo_probe_desc", &section) &&
            section.header.sh_type != SHT_NOBITS)
            return files[i];
    }
    return NULL;
}

bool probes_are_present(const struct function_table *functions)
{
    return holder_of_probes(functions);
}

static bool read_descriptions(struct probe_table *table, struct cursor in)
{
    while (cursor_left(&in) && !in.failed) {
        uint64_t guid = cursor_u64(&in), checksum = cursor_u64(&in), length = cursor_uleb(&in);
        const char *name = cursor_take(&in, length, 1);
        if (!name || u64_map_find(&table->descriptions, guid))
            continue;
        struct description *description = xcalloc(1, sizeof *description + length + 1);
        description->checksum = checksum;
        memcpy(description->name, name, length);
        u64_map_insert(&table->descriptions, guid)->pointer = description;
    }
    return !in.failed;
}

static uint64_t guid_of(const char *name)
{
    MD5_CTX state;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&state);
    MD5Update(&state, (const uint8_t *)name, strlen(name));
    MD5Final(digest, &state);
    struct cursor in = cursor_over(digest, sizeof digest);
    return cursor_u64(&in);
}

static void start_from_symbol(struct probe_reader *reader, uint64_t guid)
{
    const struct u64_slot *slot = u64_map_find(&reader->addresses, guid);
    reader->is_lost = !slot || slot->count == AMBIGUOUS;
    reader->last.v = slot ? slot->count : 0;
}

static bool is_wanted_at(const struct probe_reader *reader, link_addr address)
{
    const struct function *function = function_table_find(reader->functions, address);
    return function &&
           (!reader->is_wanted || reader->is_wanted[function - reader->functions->functions.items]);
}

static void read_probe(struct probe_reader *reader, struct probed_scope *scope)
{
    struct cursor *in = &reader->in;
    struct source_position position = {.line = (uint32_t)cursor_uleb(in)};
    uint8_t flags = cursor_u8(in);
    if (flags & IS_DELTA) {
        reader->last.v += cursor_leb128(in, true);
    } else if (flags & IS_SENTINEL) {
        start_from_symbol(reader, cursor_u64(in));
    } else {
        reader->last.v = cursor_u64(in);
        reader->is_absolute = true;
        reader->is_lost = false;
    }
    if (flags & HAS_DISCRIMINATOR)
        position.discriminator = (uint32_t)cursor_uleb(in);
    if (flags & IS_SENTINEL || reader->is_lost)
        return;
    vector_push(&scope->positions, position);
    vector_push(&reader->table->probes,
                (struct probe){reader->last, {&scope->scope, position}, flags & KIND_MASK});
    reader->has_wanted = reader->has_wanted || is_wanted_at(reader, reader->last);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT
static void read_scope(struct probe_reader *reader, const struct scope *caller, int depth)
{
    struct cursor *in = &reader->in;
    uint32_t call = caller ? (uint32_t)cursor_uleb(in) : 0;
    uint64_t guid = cursor_u64(in), probes = cursor_uleb(in), inlined = cursor_uleb(in);
    const struct description *description = u64_map_pointer(&reader->table->descriptions, guid);
    if (!caller && !reader->is_absolute)
        start_from_symbol(reader, guid);
    struct probed_scope *scope = xcalloc(1, sizeof *scope);
    scope->scope = (struct scope){caller,
                                  {.line = call},
                                  description ? description->name : "",
                                  .checksum = description ? description->checksum : 0};
    vector_push(&reader->table->scopes, scope);
    in->failed |= depth > NESTING_LIMIT;
    for (; probes && !in->failed; probes--)
        read_probe(reader, scope);
    for (; inlined && !in->failed; inlined--)
        read_scope(reader, &scope->scope, depth + 1);
}

static void drop_scopes_from(struct probe_table *table, size_t first)
{
    while (table->scopes.count > first) {
        struct probed_scope *scope = table->scopes.items[--table->scopes.count];
        vector_free(&scope->positions);
        free(scope);
    }
}

static int compare_probes(const void *left, const void *right)
{
    const struct probe *a = left, *b = right;
    return COMPARE(a->address.v, b->address.v);
}

struct error *probe_table_init(struct probe_table *table, const struct function_table *functions,
                               const bool *is_wanted)
{
    *table = (struct probe_table){0};
    if (!functions->symbols.count)
        return error_new("its pseudo probes count from symbols, and it is stripped; name an "
                         "unstripped copy, or the place of its debug file with --debug-dir");
    Elf *elf = holder_of_probes(functions);
    struct probe_reader reader = {table, functions, is_wanted,
                                  .in = elf_section_bytes(elf, ".pseudo_probe")};
    reader.in.failed |= !read_descriptions(table, elf_section_bytes(elf, ".pseudo_probe_desc"));
    vector_each (symbol, &functions->symbols) {
        if (!symbol->in_code)
            continue;
        uint64_t *address = &u64_map_insert(&reader.addresses, guid_of(symbol->name))->count;
        *address = *address && *address != symbol->address.v ? AMBIGUOUS : symbol->address.v;
    }
    while (cursor_left(&reader.in) && !reader.in.failed) {
        size_t probes = table->probes.count, scopes = table->scopes.count;
        reader.has_wanted = false;
        read_scope(&reader, NULL, 0);
        if (!reader.has_wanted) {
            table->probes.count = probes;
            drop_scopes_from(table, scopes);
        }
    }
    u64_map_clear(&reader.addresses);
    vector_sort(&table->probes, compare_probes);
    return reader.in.failed ? error_new("its pseudo probes are malformed, or of a kind newer than "
                                        "LLVM 22's; build it without -fpseudo-probe-for-profiling")
                            : NULL;
}

void probe_table_deinit(struct probe_table *table)
{
    drop_scopes_from(table, 0);
    vector_free(&table->scopes);
    vector_free(&table->probes);
    u64_map_each (slot, &table->descriptions)
        free(slot->pointer);
    u64_map_clear(&table->descriptions);
}

const struct probe *probe_table_first_in(const struct probe_table *table,
                                         const struct function *function)
{
    size_t first = probe_table_from(table, function->start);
    return first < table->probes.count &&
                   function_contains(function, table->probes.items[first].address)
               ? &table->probes.items[first]
               : NULL;
}

const struct probe *probe_table_call_at(const struct probe_table *table, link_addr address)
{
    const struct probe *found = NULL;
    for (size_t i = probe_table_from(table, address);
         i < table->probes.count && table->probes.items[i].address.v == address.v; i++) {
        if (table->probes.items[i].is_call && found)
            return NULL;
        found = table->probes.items[i].is_call ? &table->probes.items[i] : found;
    }
    return found;
}
