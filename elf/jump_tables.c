#include "elf/flow.h"

#include <Zydis/Zydis.h>

enum {
    ENTRY_LIMIT = 1 << 16,
    NEARBY = 12,     // instructions from the jump back to its load, and to its bounds check
    HOISTED = 10000, // the table's address may be loaded outside a loop
};

// Walks back from the jump, one instruction at a time.
struct rewinder {
    ZydisDecoder decoder;
    const struct function *function;
    const uint8_t *code;
    const uint32_t *offsets;
    size_t position;
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool step_back(struct rewinder *at)
{
    if (!at->position)
        return false;
    uint32_t offset = at->offsets[--at->position];
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(
        &at->decoder, at->code + offset, at->function->size - offset, &at->insn, at->operands));
}

static bool back_to_write_of(struct rewinder *at, ZydisRegister wanted, size_t limit)
{
    while (limit-- && step_back(at)) {
        const ZydisDecodedOperand *first = &at->operands[0];
        // A pop belongs to an epilogue that lies in between, not to the path that leads here.
        if (at->insn.operand_count_visible && at->insn.mnemonic != ZYDIS_MNEMONIC_POP &&
            first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, first->reg.value) ==
                wanted)
            return true;
    }
    return false;
}

// The number of entries that `cmp $N, index; ja default` allows, or 0 if there is no such check.
static uint64_t checked_length(struct rewinder at)
{
    for (int left = NEARBY; left-- && step_back(&at);) {
        if (at.insn.mnemonic != ZYDIS_MNEMONIC_JNBE) {
            if (at.insn.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
                return 0;
            continue;
        }
        while (left-- > 0 && step_back(&at)) {
            if (at.insn.mnemonic == ZYDIS_MNEMONIC_CMP)
                return at.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                           ? at.operands[1].imm.value.u + 1
                           : 0;
            if (at.insn.cpu_flags && at.insn.cpu_flags->modified)
                return 0;
        }
        return 0;
    }
    return 0;
}

static bool is_absolute_table(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_NONE &&
           operand->mem.scale == 8;
}

static bool loads_address(const struct rewinder *at, link_addr *address)
{
    const ZydisDecodedOperand *source = &at->operands[1];
    if (at->insn.mnemonic != ZYDIS_MNEMONIC_LEA || source->mem.base != ZYDIS_REGISTER_RIP)
        return false;
    address->v = at->function->start.v + at->offsets[at->position] + at->insn.length +
                 (uint64_t)source->mem.disp.value;
    return true;
}

// What GCC emits without optimisation: cltq; lea table(%rip), base; add base, target
static bool find_unoptimised_table(struct rewinder at, ZydisRegister base, link_addr *address)
{
    return back_to_write_of(&at, base, 1) && loads_address(&at, address) && step_back(&at) &&
           at.insn.mnemonic == ZYDIS_MNEMONIC_CDQE;
}

// lea table(%rip), base; movslq (base, index, 4), target; add base, target
static bool find_relative_table(struct rewinder at, link_addr *address)
{
    if (at.insn.mnemonic != ZYDIS_MNEMONIC_ADD ||
        at.operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    ZydisRegister base = at.operands[1].reg.value;
    if (find_unoptimised_table(at, base, address))
        return true;
    const ZydisDecodedOperand *source = &at.operands[1];
    if (!back_to_write_of(&at, at.operands[0].reg.value, NEARBY) ||
        at.insn.mnemonic != ZYDIS_MNEMONIC_MOVSXD || source->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        source->mem.base != base || source->mem.scale != 4)
        return false;
    return back_to_write_of(&at, base, HOISTED) && loads_address(&at, address);
}

static bool in_some_part(const struct function_table *table, const struct function *function,
                         link_addr address)
{
    const struct function *part = function;
    do {
        // Unreachable cases point just past the end.
        if (address.v - part->start.v <= part->size)
            return true;
        part = &table->functions.items[part->next_part];
    } while (part != function);
    return false;
}

// A table of absolute addresses ends at the first entry that points outside the function.
static void read_absolute(const struct function_table *table, const struct function *function,
                          link_addr address, link_addr_list *targets)
{
    link_addr target;
    for (int i = 0; i < ENTRY_LIMIT && elf_image_read(table->image, address, &target.v, 8) &&
                    in_some_part(table, function, target);
         i++, address.v += 8)
        vector_push(targets, target);
}

// A relative table needs a `length`: the next table's entries may seem to point into the function.
static void read_relative(const struct function_table *table, const struct function *function,
                          link_addr address, uint64_t length, link_addr_list *targets)
{
    if (!length || length > ENTRY_LIMIT)
        return;
    AUTO_FREE int32_t *entries = xcalloc(length, sizeof *entries);
    if (!elf_image_read(table->image, address, entries, length * sizeof *entries))
        return;
    size_t before = targets->count;
    for (size_t i = 0; i < length; i++) {
        link_addr target = {address.v + (uint64_t)(int64_t)entries[i]};
        if (!in_some_part(table, function, target)) {
            targets->count = before;
            return;
        }
        vector_push(targets, target);
    }
}

void jump_table_targets(const struct function_table *table, const struct function *function,
                        const uint8_t *code, const uint32_t *offsets, size_t count,
                        link_addr_list *targets)
{
    struct rewinder jump = {
        .function = function, .code = code, .offsets = offsets, .position = count};
    ZydisDecoderInit(&jump.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!step_back(&jump))
        return;
    struct rewinder load = jump;
    const ZydisDecodedOperand *source = &load.operands[0];
    if (source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        if (!back_to_write_of(&load, source->reg.value, NEARBY) ||
            load.insn.operand_count_visible < 2)
            return;
        source = &load.operands[1];
    }
    link_addr address;
    if (is_absolute_table(source))
        read_absolute(table, function, (link_addr){(uint64_t)source->mem.disp.value}, targets);
    else if (find_relative_table(load, &address))
        read_relative(table, function, address, checked_length(jump), targets);
}
