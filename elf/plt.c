#include "elf/plt.h"

#include "elf/decode.h"

#include <string.h>

struct slot {
    link_addr address;
    const char *name;
    uint32_t number;
};

typedef VECTOR(struct slot) slot_list;

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left, *b = right;
    return COMPARE(a->address.v, b->address.v);
}

// An ifunc's slot has no symbol, and takes the name of its resolver.
static void name_after_resolver(const struct function_table *table, link_addr resolver,
                                struct slot *slot)
{
    size_t after = vector_upper_bound(&table->functions, start.v, resolver.v);
    const struct function *function = after ? &table->functions.items[after - 1] : NULL;
    if (function && function->start.v == resolver.v) {
        slot->name = function->name;
        slot->number = function->number;
    }
}

static void read_slots(const struct function_table *table, const struct elf_section *relocations,
                       slot_list *slots)
{
    struct elf_section symbols = {.handle = elf_getscn(table->elf, relocations->header.sh_link)};
    Elf_Data *symbol_data =
        gelf_getshdr(symbols.handle, &symbols.header) ? elf_section_data(&symbols) : NULL;
    Elf_Data *data = elf_section_data(relocations);
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        struct slot slot = {.address = {relocation.r_offset}};
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        GElf_Sym symbol;
        if (type == R_X86_64_IRELATIVE)
            name_after_resolver(table, (link_addr){(uint64_t)relocation.r_addend}, &slot);
        else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
                 gelf_getsym(symbol_data, (int)GELF_R_SYM(relocation.r_info), &symbol))
            slot.name = elf_strptr(table->elf, symbols.header.sh_link, symbol.st_name);
        if (slot.name && *slot.name)
            vector_push(slots, slot);
    }
}

// The slot that the first indirect jump in these bytes goes through.
static const struct slot *slot_of_stub(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                       link_addr address, const slot_list *slots)
{
    struct insn insn;
    for (size_t at = 0; at < size && decoder->decode(decoder, bytes + at, size - at,
                                                     (link_addr){address.v + at}, &insn);
         at += insn.length) {
        if (insn.kind != INSN_INDIRECT_JUMP)
            continue;
        size_t after = vector_upper_bound(slots, address.v, insn.operand.v);
        return after && slots->items[after - 1].address.v == insn.operand.v
                   ? &slots->items[after - 1]
                   : NULL;
    }
    return NULL;
}

static void add_stubs(struct function_table *table, const struct elf_section *section,
                      const slot_list *slots)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const Elf_Data *data = elf_section_data(section);
    if (!data || data->d_size < 8)
        return;
    const uint8_t *bytes = data->d_buf;
    // A bare jump with a two-byte nop makes a stub of 8 bytes; all other forms take 16.
    bool bare = memcmp(bytes, endbr64, sizeof endbr64) != 0 && bytes[6] == 0x66 && bytes[7] == 0x90;
    uint32_t stub_size = bare ? 8 : 16;
    struct decoder *decoder = decoder_create_x86_64();
    for (size_t at = 0; at + stub_size <= data->d_size; at += stub_size) {
        struct function stub = {.start = {section->header.sh_addr + at}, .size = stub_size};
        const struct slot *slot = slot_of_stub(decoder, bytes + at, stub_size, stub.start, slots);
        if (!slot && at)
            continue;
        stub.origin = slot ? FUNCTION_PLT_STUB : FUNCTION_PLT_HEADER;
        stub.name = slot ? slot->name : section->name;
        stub.number = slot ? slot->number : 0;
        // The header takes in the nameless stubs that follow it.
        stub.size = slot ? stub_size : 0;
        vector_push(&table->functions, stub);
    }
    decoder->destroy(decoder);
}

void plt_add_functions(struct function_table *table)
{
    static const char *const names[] = {".plt", ".plt.got", ".plt.sec"};
    if (table->image->machine != EM_X86_64)
        return;
    AUTO_VECTOR slot_list slots = {0};
    struct elf_section section = {0};
    // BOLT finds relocations through the dynamic section, so a static program's stubs have no
    // names.
    bool dynamic = elf_section_named(table->elf, ".dynamic", &section);
    for (section = (struct elf_section){0}; dynamic && elf_section_next(table->elf, &section);) {
        if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
            read_slots(table, &section, &slots);
    }
    vector_sort(&slots, compare_slots);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (elf_section_named(table->elf, names[i], &section))
            add_stubs(table, &section, &slots);
    }
}
