#include "elf/symbols.h"

#include <string.h>

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address.v != b->address.v)
        return COMPARE(a->address.v, b->address.v);
    return COMPARE(b->type == STT_FUNC, a->type == STT_FUNC) ?: COMPARE(a->index, b->index);
}

// At one address the code mark sorts last, so that it overrides an empty run of data.
static int compare_marks(const void *left, const void *right)
{
    const struct code_mark *a = left, *b = right;
    return COMPARE(a->address.v, b->address.v) ?: COMPARE(b->is_data, a->is_data);
}

bool code_marks_say_data(const code_mark_list *marks, link_addr address)
{
    const struct code_mark *mark = vector_floor(marks, address.v, address.v);
    return mark && mark->is_data;
}

static bool is_mapping_symbol(const char *name)
{
    return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

static void number_locals(symbol_list *symbols)
{
    AUTO(u64_map_clear) struct u64_map latest = {0};
    vector_each (symbol, symbols) {
        if (!symbol->number)
            continue;
        struct u64_slot *slot;
        const struct symbol *earlier;
        uint64_t key = hash_text(symbol->name);
        do {
            slot = u64_map_insert(&latest, key++);
            earlier = slot->pointer;
        } while (earlier && strcmp(earlier->name, symbol->name) != 0);
        symbol->number = earlier ? earlier->number + 1 : 1;
        slot->pointer = symbol;
    }
}

static bool section_of(Elf *elf, const GElf_Sym *entry, Elf32_Word extended, GElf_Shdr *header)
{
    if (entry->st_shndx == SHN_ABS) {
        *header = (GElf_Shdr){.sh_flags = SHF_ALLOC};
        return true;
    }
    size_t index = entry->st_shndx == SHN_XINDEX ? extended : entry->st_shndx;
    return gelf_getshdr(elf_getscn(elf, index), header) != NULL;
}

bool symbols_read(Elf *elf, symbol_list *symbols, code_mark_list *marks)
{
    struct elf_section table, indexes;
    Elf_Data *data = elf_section_of_type(elf, SHT_SYMTAB, &table) ? elf_section_data(&table) : NULL;
    if (!data)
        return false;
    Elf_Data *extended_data =
        elf_section_of_type(elf, SHT_SYMTAB_SHNDX, &indexes) ? elf_section_data(&indexes) : NULL;
    GElf_Sym entry;
    Elf32_Word extended = 0;
    uint32_t file = 0;
    const char *file_name = NULL;
    for (uint32_t i = 1; gelf_getsymshndx(data, extended_data, (int)i, &entry, &extended); i++) {
        uint8_t type = GELF_ST_TYPE(entry.st_info);
        bool local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;
        const char *name = elf_strptr(elf, table.header.sh_link, entry.st_name);
        GElf_Shdr section;
        if (type == STT_FILE) {
            file = i;
            file_name = name && *name ? name : NULL;
        }
        if (type == STT_FILE || type == STT_SECTION || !entry.st_value || !name || !*name ||
            !section_of(elf, &entry, extended, &section) || !(section.sh_flags & SHF_ALLOC))
            continue;
        bool inside = entry.st_value - section.sh_addr < section.sh_size;
        bool in_code = inside && elf_section_is_code(&section);
        if (is_mapping_symbol(name)) {
            if (in_code)
                vector_push(marks, (struct code_mark){{entry.st_value}, name[1] == 'd'});
            continue;
        }
        vector_push(symbols, (struct symbol){.address = {entry.st_value},
                                             .size = entry.st_size,
                                             .name = name,
                                             .index = i,
                                             .number = local,
                                             .file = local ? file : 0,
                                             .file_name = local ? file_name : NULL,
                                             .type = type,
                                             .in_code = in_code});
    }
    vector_sort(symbols, compare_symbols);
    number_locals(symbols);
    vector_sort(marks, compare_marks);
    vector_each (symbol, symbols)
        symbol->in_code &= symbol->type == STT_FUNC || !code_marks_say_data(marks, symbol->address);
    return true;
}

link_addr symbols_address_of(const symbol_list *symbols, const char *name)
{
    vector_each (symbol, symbols) {
        if (strcmp(symbol->name, name) == 0)
            return symbol->address;
    }
    return (link_addr){0};
}

static bool is_plainer(const char *name, const char *other)
{
    return (COMPARE(strspn(name, "_"), strspn(other, "_"))
                ?: COMPARE(strlen(name), strlen(other))) < 0;
}

void exports_read(Elf *elf, struct u64_map *names)
{
    struct elf_section table;
    Elf_Data *data = elf_section_of_type(elf, SHT_DYNSYM, &table) ? elf_section_data(&table) : NULL;
    GElf_Sym entry;
    for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, table.header.sh_link, entry.st_name);
        // An ifunc's address is that of its resolver, not of the code that it stands for.
        if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF ||
            !entry.st_value || !name || !*name)
            continue;
        struct u64_slot *slot = u64_map_insert(names, entry.st_value);
        if (!slot->pointer || is_plainer(name, slot->pointer))
            slot->pointer = (void *)name;
    }
}
