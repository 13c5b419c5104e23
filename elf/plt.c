#include "elf/decode.h"
#include "elf/got.h"

#include <string.h>

// A first stub with no GOT slot is the PLT header. Its size of 0 extends it to the next named stub.
static void add_stub(struct function_table *table, const struct elf_section *section, size_t offset,
                     size_t size, const struct got_slot *slot)
{
    link_addr start = {section->header.sh_addr + offset};
    if (slot)
        vector_push(&table->functions,
                    (struct function){start, (uint32_t)size, .name = slot->name,
                                      .number = slot->number, .origin = FUNCTION_PLT_STUB});
    else if (!offset)
        vector_push(&table->functions,
                    (struct function){start, .name = section->name, .origin = FUNCTION_PLT_HEADER});
}

// The slot that the first indirect jump in these bytes goes through.
static const struct got_slot *slot_of_stub(struct decoder *decoder, const uint8_t *bytes,
                                           size_t size, link_addr address,
                                           const got_slot_list *slots)
{
    struct insn insn;
    for (size_t at = 0; at < size && decoder->decode(decoder, bytes + at, size - at,
                                                     (link_addr){address.v + at}, &insn);
         at += insn.length) {
        if (insn.kind == INSN_INDIRECT_JUMP)
            return got_slot_at(slots, insn.operand);
    }
    return NULL;
}

static void add_x86_64_stubs(struct function_table *table, const struct elf_section *section,
                             const got_slot_list *slots)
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
    for (size_t at = 0; at + stub_size <= data->d_size; at += stub_size)
        add_stub(table, section, at, stub_size,
                 slot_of_stub(decoder, bytes + at, stub_size,
                              (link_addr){section->header.sh_addr + at}, slots));
    decoder->destroy(decoder);
}

// A stub loads its slot with adrp and ldr, and ends with br. Guards may come between, and padding
// after.
static void add_aarch64_stubs(struct function_table *table, const struct elf_section *section,
                              const got_slot_list *slots)
{
    const Elf_Data *data = elf_section_data(section);
    link_addr slot = {0};
    for (size_t at = 0, start = 0; data && at + 4 <= data->d_size; at += 4) {
        uint32_t word;
        memcpy(&word, (const uint8_t *)data->d_buf + at, sizeof word);
        if (word == 0xd503201f && at == start) { // nop
            start += 4;
        } else if ((word & 0x9f000000) == 0x90000000) { // adrp
            int64_t pages = (int32_t)(word >> 5 << 13 | (word >> 29 & 3) << 11) >> 11;
            slot.v = ((section->header.sh_addr + at) & ~0xfffULL) + (uint64_t)(pages * 4096);
        } else if ((word & 0xffc00000) == 0xf9400000) { // ldr
            slot.v += (word >> 10 & 0xfffULL) * 8;
        } else if (word == 0xd503219f) { // autia1716, past which BOLT does not find the slot
            slot.v = 0;
        } else if ((word & 0xfefff000) == 0xd61f0000) { // br, braa
            add_stub(table, section, start, at + 4 - start, got_slot_at(slots, slot));
            start = at + 4;
        }
    }
}

void plt_add_functions(struct function_table *table)
{
    bool is_arm = table->image->machine == EM_AARCH64;
    const char *const names[] = {".plt", ".plt.got", is_arm ? ".iplt" : ".plt.sec"};
    AUTO_VECTOR got_slot_list slots = {0};
    got_read_slots(table, &slots);
    struct elf_section section;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (elf_section_named(table->elf, names[i], &section))
            (is_arm ? add_aarch64_stubs : add_x86_64_stubs)(table, &section, &slots);
    }
}
