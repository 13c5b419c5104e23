#include "elf/got.h"

static int compare_slots(const void *left, const void *right)
{
    const struct got_slot *a = left, *b = right;
    return COMPARE(a->address.v, b->address.v);
}

// An ifunc's slot has no symbol, and takes the name of its resolver.
static void name_after_resolver(const struct function_table *table, link_addr resolver,
                                struct got_slot *slot)
{
    const struct function *function = vector_floor(&table->functions, start.v, resolver.v);
    if (function && function->start.v == resolver.v) {
        slot->name = function->name;
        slot->number = function->number;
    }
}

static void read_slots(const struct function_table *table, const struct elf_section *relocations,
                       got_slot_list *slots)
{
    struct elf_section symbols = {.handle = elf_getscn(table->elf, relocations->header.sh_link)};
    Elf_Data *symbol_data =
        gelf_getshdr(symbols.handle, &symbols.header) ? elf_section_data(&symbols) : NULL;
    Elf_Data *data = elf_section_data(relocations);
    bool is_arm = table->image->machine == EM_AARCH64;
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        struct got_slot slot = {.address = {relocation.r_offset}};
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        GElf_Sym symbol;
        if (type == (is_arm ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE))
            name_after_resolver(table, (link_addr){(uint64_t)relocation.r_addend}, &slot);
        else if ((type == (is_arm ? R_AARCH64_JUMP_SLOT : R_X86_64_JUMP_SLOT) ||
                  type == (is_arm ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT)) &&
                 gelf_getsym(symbol_data, (int)GELF_R_SYM(relocation.r_info), &symbol))
            slot.name = elf_strptr(table->elf, symbols.header.sh_link, symbol.st_name);
        if (slot.name && *slot.name)
            vector_push(slots, slot);
    }
}

const struct got_slot *got_slot_at(const got_slot_list *slots, link_addr address)
{
    const struct got_slot *slot = vector_floor(slots, address.v, address.v);
    return slot && slot->address.v == address.v ? slot : NULL;
}

void got_read_slots(const struct function_table *table, got_slot_list *slots)
{
    struct elf_section section;
    // BOLT finds relocations through the dynamic section, so a static program's stubs have no
    // names.
    if (!elf_section_named(table->elf, ".dynamic", &section))
        return;
    for (section = (struct elf_section){0}; elf_section_next(table->elf, &section);) {
        if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
            read_slots(table, &section, slots);
    }
    vector_sort(slots, compare_slots);
}

void got_read_definitions(Elf *elf, symbol_list *definitions)
{
    struct elf_section table;
    Elf_Data *data = elf_section_of_type(elf, SHT_DYNSYM, &table) ? elf_section_data(&table) : NULL;
    GElf_Sym entry;
    for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, table.header.sh_link, entry.st_name);
        if (name && entry.st_shndx != SHN_UNDEF)
            vector_push(definitions, (struct symbol){{entry.st_value},
                                                     entry.st_size,
                                                     name,
                                                     .type = GELF_ST_TYPE(entry.st_info)});
    }
}
