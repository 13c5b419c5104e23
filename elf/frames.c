#include "elf/frames.h"

#include "base/u64_map.h"
#include "elf/sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// DWARF's numbers.
struct frame_numbers {
    int frame_pointer, stack_pointer;
};

static const struct frame_numbers X86_64_NUMBERS = {6, 7}, AARCH64_NUMBERS = {29, 31};

struct frame_rules {
    struct elf_image *image;
    Elf *elf;
    Dwarf_CFI *tables;
    struct u64_map indexes; // by offset
    VECTOR(struct frame_rule) known;
};

struct frame_rules *frame_rules_open(const struct elf_image *image)
{
    struct frame_rules *rules = xcalloc(1, sizeof *rules);
    rules->image =
        image->machine == EM_X86_64 || image->machine == EM_AARCH64 ? elf_image_copy(image) : NULL;
    rules->elf = rules->image ? elf_handle_open(rules->image->fd) : NULL;
    rules->tables = dwarf_getcfi_elf(rules->elf);
    if (rules->tables)
        return rules;
    frame_rules_close(rules);
    return NULL;
}

void frame_rules_close(struct frame_rules *rules)
{
    if (!rules)
        return;
    dwarf_cfi_end(rules->tables);
    elf_end(rules->elf);
    elf_image_close(rules->image);
    u64_map_clear(&rules->indexes);
    vector_free(&rules->known);
    free(rules);
}

// Where a register is saved, as an offset from the CFA (0 if unchanged). False for any other rule.
static bool find_saved(Dwarf_Frame *frame, int number, bool must_be_defined, int32_t *offset)
{
    Dwarf_Op room[3], *operations = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return false;
    *offset = count == 2 ? (int32_t)operations[1].number : 0;
    // libdw gives no operations and no array for an unchanged register, and an empty array for one
    // that is undefined. That is so of the outermost return address.
    if (!count)
        return !operations || !must_be_defined;
    return (count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
            operations[1].atom == DW_OP_plus_uconst);
}

static struct frame_rule read_rule(struct frame_rules *rules, file_off offset)
{
    link_addr address;
    AUTO_FREE Dwarf_Frame *frame = NULL;
    struct frame_rule rule = {0};
    if (!elf_image_link_address(rules->image, offset, &address) ||
        dwarf_cfi_addrframe(rules->tables, address.v, &frame) != 0)
        return rule;
    struct frame_numbers numbers =
        rules->image->machine == EM_AARCH64 ? AARCH64_NUMBERS : X86_64_NUMBERS;
    bool is_signal = false;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op *base = NULL;
    size_t count = 0;
    if (is_signal || dwarf_frame_cfa(frame, &base, &count) != 0 || count != 1 ||
        base->atom != DW_OP_bregx ||
        !find_saved(frame, return_register, true, &rule.return_address) ||
        !find_saved(frame, numbers.frame_pointer, false, &rule.frame_pointer))
        return rule;
    rule.size = (int32_t)base->number2;
    if (base->number == (Dwarf_Word)numbers.stack_pointer)
        rule.base = FRAME_BY_STACK_POINTER;
    else if (base->number == (Dwarf_Word)numbers.frame_pointer)
        rule.base = FRAME_BY_FRAME_POINTER;
    return rule;
}

struct frame_rule frame_rules_at(struct frame_rules *rules, file_off offset)
{
    uint64_t *number = &u64_map_insert(&rules->indexes, offset.v)->count;
    if (!*number) {
        vector_push(&rules->known, read_rule(rules, offset));
        *number = rules->known.count;
    }
    return rules->known.items[*number - 1];
}
