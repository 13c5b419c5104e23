#include "collector/lookahead/x86_64/common.h"

#include "collector/lookahead/x86_64/fields.h"

enum form_flags {
    MODRM = 1 << 0,
    REG_BYTE = 1 << 1, // the operand in that field is 8 bits wide
    RM_BYTE = 1 << 2,
    BYTES = REG_BYTE | RM_BYTE,
    IMMEDIATE_8 = 1 << 3,
    IMMEDIATE_16 = 1 << 4,
    IMMEDIATE = 1 << 5,      // of the operand's width, but at most 32 bits
    IMMEDIATE_WIDE = 1 << 6, // of the operand's width
    NOT_16 = 1 << 7,         // the 16-bit form is left to native_translate()
    ANY_REPEAT = 1 << 8,     // a repeat prefix does not make it another instruction
    BRANCH = NOT_16 | ANY_REPEAT,
};

// A translator that returns false has its uops taken back.
typedef bool translator(struct emitter *out, const struct fields *in, unsigned operation);

struct form {
    translator *translate;
    uint16_t flags;
    uint8_t operation;
};

static struct uop sized(unsigned operation, enum width width, unsigned target, unsigned source,
                        int64_t immediate)
{
    return (struct uop){(uint8_t)(operation + width), (uint8_t)target, (uint8_t)source,
                        .immediate = (int32_t)immediate};
}

static struct uop plain(unsigned operation, unsigned target, unsigned source, int64_t immediate)
{
    return sized(operation, BYTE, target, source, immediate);
}

static void emit_on_memory(struct emitter *out, const struct fields *in, struct uop uop)
{
    emit(out, with_address(uop, emit_address(out, in->address)));
}

// The register that holds the r/m operand, after loading it if need be.
static unsigned rm_value(struct emitter *out, const struct fields *in, enum width width)
{
    if (!in->in_memory)
        return in->rm;
    emit_on_memory(out, in, sized(OP_MOV_FROM, width, TEMPORARY, ZERO, 0));
    return TEMPORARY;
}

static bool emit_into_rm(struct emitter *out, const struct fields *in, unsigned operation,
                         unsigned source, int64_t immediate)
{
    if (in->in_memory)
        emit_on_memory(out, in, sized(operation + INTO_MEMORY, in->width, ZERO, source, immediate));
    else
        emit(out, sized(operation, in->width, in->rm, source, immediate));
    return true;
}

// For a uop that works on a register alone: runs it on the r/m operand.
static bool emit_in_place(struct emitter *out, const struct fields *in, struct uop uop)
{
    uop.target = in->in_memory ? TEMPORARY : in->rm;
    if (!in->in_memory) {
        emit(out, uop);
        return true;
    }
    struct address_form address = emit_address(out, in->address);
    emit(out, with_address(sized(OP_MOV_FROM, in->width, TEMPORARY, ZERO, 0), address));
    emit(out, uop);
    emit(out, with_address(sized(OP_MOV_INTO, in->width, ZERO, TEMPORARY, 0), address));
    return true;
}

#define TRANSLATOR(name)                                                                           \
    static bool name(__attribute__((unused)) struct emitter *out,                                  \
                     __attribute__((unused)) const struct fields *in,                              \
                     __attribute__((unused)) unsigned operation)

// ---- Data

TRANSLATOR(rm_from_reg)
{
    return emit_into_rm(out, in, operation, in->reg, 0);
}

TRANSLATOR(reg_from_rm)
{
    if (in->in_memory)
        emit_on_memory(out, in, sized(operation + FROM_MEMORY, in->width, in->reg, ZERO, 0));
    else
        emit(out, sized(operation, in->width, in->reg, in->rm, 0));
    return true;
}

TRANSLATOR(accumulator)
{
    emit(out, sized(operation, in->width, RAX, ZERO, in->immediate));
    return true;
}

TRANSLATOR(arithmetic_group)
{
    static const int operations[] = {OP_ADD, OP_OR, -1, -1, OP_AND, OP_SUB, OP_XOR, OP_CMP};
    return operations[in->digit] >= 0 &&
           emit_into_rm(out, in, (unsigned)operations[in->digit], ZERO, in->immediate);
}

TRANSLATOR(move_immediate)
{
    if (in->digit)
        return false;
    if (in->immediate == (int32_t)in->immediate)
        return emit_into_rm(out, in, OP_MOV, ZERO, in->immediate);
    emit(out, (struct uop){OP_MOV_WIDE, in->rm, .wide = (uint64_t)in->immediate});
    return true;
}

TRANSLATOR(load_address)
{
    struct fields unsegmented = *in;
    unsegmented.address.segment = ZERO;
    emit_on_memory(out, &unsegmented, sized(OP_LEA, in->width, in->reg, ZERO, 0));
    return in->in_memory;
}

// `operation` has the source's width added.
TRANSLATOR(extend)
{
    struct uop uop = plain(operation + (in->in_memory ? FROM_MEMORY : 0), in->reg, in->rm, 0);
    uop.detail = in->width == DWORD ? 32 : 0;
    if (in->in_memory)
        emit_on_memory(out, in, uop);
    else
        emit(out, uop);
    return true;
}

TRANSLATOR(extend_accumulator)
{
    emit(out, (struct uop){(uint8_t)(OP_SIGN_EXTEND + in->width - 1), RAX, RAX,
                           .detail = in->width == DWORD ? 32 : 0});
    return true;
}

TRANSLATOR(shift_group)
{
    static const int operations[] = {-1, -1, -1, -1, OP_SHL, OP_SHR, -1, OP_SAR};
    bool by_count = in->opcode >= 0xd2, by_one = !by_count && in->opcode >= 0xd0;
    return operations[in->digit] >= 0 &&
           emit_in_place(out, in,
                         sized((unsigned)operations[in->digit], in->width, ZERO,
                               by_count ? RCX : ZERO, by_one ? 1 : in->immediate));
}

TRANSLATOR(unary_group)
{
    if (in->digit == 0)
        return emit_into_rm(out, in, OP_TEST, ZERO, in->immediate);
    return (in->digit == 2 || in->digit == 3) &&
           emit_in_place(out, in, sized(in->digit == 2 ? OP_NOT : OP_NEG, in->width, 0, ZERO, 0));
}

TRANSLATOR(multiply)
{
    unsigned factor = rm_value(out, in, in->width);
    operation = in->width == QWORD ? OP_IMUL_64 : OP_IMUL_32;
    if (in->opcode >= TWO_BYTE) {
        emit(out, plain(operation, in->reg, factor, 0));
        return true;
    }
    emit(out, sized(OP_MOV, QWORD, in->reg, factor, 0));
    emit(out, plain(operation, in->reg, ZERO, in->immediate));
    return true;
}

TRANSLATOR(bit_test)
{
    bool by_immediate = in->opcode == TWO_BYTE + 0xba;
    if (by_immediate ? in->digit != 4 : in->in_memory)
        return false;
    unsigned bits = rm_value(out, in, in->width);
    emit(out, sized(OP_BIT_TEST, in->width, bits, by_immediate ? ZERO : in->reg, in->immediate));
    return true;
}

TRANSLATOR(move_if)
{
    struct uop uop = sized(OP_CMOV, in->width, in->reg, rm_value(out, in, in->width), 0);
    uop.detail = in->opcode & 15;
    emit(out, uop);
    return true;
}

TRANSLATOR(set_if)
{
    emit(out, (struct uop){OP_SET, in->in_memory ? TEMPORARY : in->rm, .detail = in->opcode & 15});
    return !in->in_memory || emit_into_rm(out, in, OP_MOV, TEMPORARY, 0);
}

TRANSLATOR(string)
{
    emit(out, (struct uop){OP_STRING, in->repeat, .detail = (uint8_t)(in->opcode & ~1U),
                           .scale = (uint8_t)in->width, .displacement = out->offset});
    return !in->address.truncated && in->address.segment == ZERO;
}

TRANSLATOR(set_direction)
{
    emit(out, (struct uop){OP_SET_DIRECTION, .detail = in->opcode & 1});
    return true;
}

TRANSLATOR(no_operation)
{
    // With REX.B, 0x90 is an exchange.
    return in->opcode != 0x90 || in->rm == RAX;
}

TRANSLATOR(shadow_stack_group)
{
    if (in->repeat == PREFIX_REP && !in->in_memory && in->digit == 1)
        emit(out, plain(OP_READ_SHADOW_STACK, 0, 0, 0));
    return true; // the rest, such as endbr64, do nothing
}

// ---- The stack

TRANSLATOR(stack_register)
{
    emit(out, plain(operation, in->rm, in->rm, 0));
    return true;
}

TRANSLATOR(push_immediate)
{
    emit(out, plain(OP_PUSH, 0, ZERO, in->immediate));
    return true;
}

TRANSLATOR(pop_rm)
{
    emit(out, plain(OP_POP, in->in_memory ? TEMPORARY : in->rm, 0, 0));
    if (in->in_memory)
        emit_on_memory(out, in, sized(OP_MOV_INTO, QWORD, 0, TEMPORARY, 0));
    return in->digit == 0;
}

TRANSLATOR(push_flags)
{
    emit(out, plain(OP_READ_FLAGS, TEMPORARY, 0, 0));
    emit(out, plain(OP_PUSH, 0, TEMPORARY, 0));
    return true;
}

TRANSLATOR(pop_flags)
{
    emit(out, plain(OP_POP, TEMPORARY, 0, 0));
    emit(out, plain(OP_WRITE_FLAGS, 0, TEMPORARY, 0));
    return true;
}

TRANSLATOR(leave)
{
    emit(out, sized(OP_MOV, QWORD, RSP, RBP, 0));
    emit(out, plain(OP_POP, RBP, 0, 0));
    return true;
}

// ---- Control flow

// The immediate of a return is the number of bytes that it pops.
TRANSLATOR(branch)
{
    emit_branch(out, (struct uop){(uint8_t)operation, .detail = in->opcode & 15,
                                  .displacement = (int32_t)in->immediate});
    return true;
}

TRANSLATOR(branch_on_count)
{
    bool is_loop = in->opcode == 0xe2;
    emit(out, sized(OP_MOV, QWORD, RCX, RCX, -is_loop));
    emit_branch(out, (struct uop){OP_JUMP_IF_COUNT, .detail = is_loop,
                                  .displacement = (int32_t)in->immediate});
    return !in->address.truncated;
}

TRANSLATOR(step_or_indirect_group)
{
    if (in->digit <= 1)
        return emit_in_place(out, in, sized(in->digit ? OP_DEC : OP_INC, in->width, 0, ZERO, 0));
    if (in->width < DWORD || in->digit % 2)
        return false;
    unsigned value = rm_value(out, in, QWORD);
    if (in->digit == 6)
        emit(out, plain(OP_PUSH, 0, value, 0));
    else
        emit_branch(out, plain(in->digit == 2 ? OP_CALL_INDIRECT : OP_JUMP_INDIRECT, 0, value, 0));
    return true;
}

#define ARITHMETIC(first, operation)                                                               \
    [(first)] = {rm_from_reg, MODRM | BYTES, operation},                                           \
    [(first) + 1] = {rm_from_reg, MODRM, operation},                                               \
    [(first) + 2] = {reg_from_rm, MODRM | BYTES, operation},                                       \
    [(first) + 3] = {reg_from_rm, MODRM, operation},                                               \
    [(first) + 4] = {accumulator, REG_BYTE | IMMEDIATE, operation},                                \
    [(first) + 5] = {accumulator, IMMEDIATE, operation}

// A row with RM_BYTE makes the whole instruction 8 bits wide, unless it also has NOT_16: then it
// widens a byte.
#define PAIR(first, translate, flags, operation)                                                   \
    [(first)] = {translate, (flags) | RM_BYTE, operation},                                         \
    [(first) + 1] = {translate, (flags), operation}

#define STRING(first)                                                                              \
    [(first)] = {string, REG_BYTE | ANY_REPEAT, 0}, [(first) + 1] = {string, ANY_REPEAT, 0}

// clang-format off
static const struct form FORMS[2 * TWO_BYTE] = {
    ARITHMETIC(0x00, OP_ADD),
    ARITHMETIC(0x08, OP_OR),
    ARITHMETIC(0x20, OP_AND),
    ARITHMETIC(0x28, OP_SUB),
    ARITHMETIC(0x30, OP_XOR),
    ARITHMETIC(0x38, OP_CMP),
    [0x50 ... 0x57] = {stack_register, NOT_16, OP_PUSH},
    [0x58 ... 0x5f] = {stack_register, NOT_16, OP_POP},
    [0x63] = {extend, MODRM | NOT_16, OP_SIGN_EXTEND + DWORD},
    [0x68] = {push_immediate, IMMEDIATE | NOT_16, 0},
    [0x69] = {multiply, MODRM | IMMEDIATE | NOT_16, 0},
    [0x6a] = {push_immediate, IMMEDIATE_8 | NOT_16, 0},
    [0x6b] = {multiply, MODRM | IMMEDIATE_8 | NOT_16, 0},
    [0x70 ... 0x7f] = {branch, IMMEDIATE_8 | BRANCH, OP_JUMP_IF},
    PAIR(0x80, arithmetic_group, MODRM | IMMEDIATE, 0),
    [0x83] = {arithmetic_group, MODRM | IMMEDIATE_8, 0},
    [0x84] = {rm_from_reg, MODRM | BYTES, OP_TEST},
    [0x85] = {rm_from_reg, MODRM, OP_TEST},
    [0x88] = {rm_from_reg, MODRM | BYTES, OP_MOV},
    [0x89] = {rm_from_reg, MODRM, OP_MOV},
    [0x8a] = {reg_from_rm, MODRM | BYTES, OP_MOV},
    [0x8b] = {reg_from_rm, MODRM, OP_MOV},
    [0x8d] = {load_address, MODRM, 0},
    [0x8f] = {pop_rm, MODRM | NOT_16, 0},
    [0x90] = {no_operation, 0, 0},
    [0x98] = {extend_accumulator, NOT_16, 0},
    [0x9c] = {push_flags, NOT_16, 0},
    [0x9d] = {pop_flags, NOT_16, 0},
    STRING(OPCODE_MOVS),
    STRING(OPCODE_CMPS),
    [0xa8] = {accumulator, REG_BYTE | IMMEDIATE, OP_TEST},
    [0xa9] = {accumulator, IMMEDIATE, OP_TEST},
    STRING(OPCODE_STOS),
    STRING(OPCODE_LODS),
    STRING(OPCODE_SCAS),
    [0xb0 ... 0xb7] = {move_immediate, RM_BYTE | IMMEDIATE, 0},
    [0xb8 ... 0xbf] = {move_immediate, IMMEDIATE_WIDE, 0},
    PAIR(0xc0, shift_group, MODRM | IMMEDIATE_8, 0),
    [0xc2] = {branch, IMMEDIATE_16 | BRANCH, OP_RETURN},
    [0xc3] = {branch, BRANCH, OP_RETURN},
    PAIR(0xc6, move_immediate, MODRM | IMMEDIATE, 0),
    [0xc9] = {leave, NOT_16, 0},
    PAIR(0xd0, shift_group, MODRM, 0),
    PAIR(0xd2, shift_group, MODRM, 0),
    [0xe2 ... 0xe3] = {branch_on_count, IMMEDIATE_8 | NOT_16, 0},
    [0xe8] = {branch, IMMEDIATE | BRANCH, OP_CALL},
    [0xe9] = {branch, IMMEDIATE | BRANCH, OP_JUMP},
    [0xeb] = {branch, IMMEDIATE_8 | BRANCH, OP_JUMP},
    PAIR(0xf6, unary_group, MODRM, 0),
    [0xfc ... 0xfd] = {set_direction, 0, 0},
    PAIR(0xfe, step_or_indirect_group, MODRM | ANY_REPEAT, 0),
    [TWO_BYTE + 0x1e] = {shadow_stack_group, MODRM | ANY_REPEAT, 0},
    [TWO_BYTE + 0x1f] = {no_operation, MODRM, 0},
    [TWO_BYTE + 0x40 ... TWO_BYTE + 0x4f] = {move_if, MODRM, 0},
    [TWO_BYTE + 0x80 ... TWO_BYTE + 0x8f] = {branch, IMMEDIATE | BRANCH, OP_JUMP_IF},
    [TWO_BYTE + 0x90 ... TWO_BYTE + 0x9f] = {set_if, MODRM | RM_BYTE, 0},
    [TWO_BYTE + 0xa3] = {bit_test, MODRM, 0},
    [TWO_BYTE + 0xaf] = {multiply, MODRM | NOT_16, 0},
    [TWO_BYTE + 0xb6] = {extend, MODRM | RM_BYTE | NOT_16, OP_ZERO_EXTEND + BYTE},
    [TWO_BYTE + 0xb7] = {extend, MODRM | NOT_16, OP_ZERO_EXTEND + WORD},
    [TWO_BYTE + 0xba] = {bit_test, MODRM | IMMEDIATE_8, 0},
    [TWO_BYTE + 0xbe] = {extend, MODRM | RM_BYTE | NOT_16, OP_SIGN_EXTEND + BYTE},
    [TWO_BYTE + 0xbf] = {extend, MODRM | NOT_16, OP_SIGN_EXTEND + WORD},
};
// clang-format on

// Without a REX prefix, byte registers 4 to 7 are ah, ch, dh and bh, which uops cannot name.
static bool uses_high_byte(const struct fields *in, unsigned flags)
{
    return !in->rex && (((flags & REG_BYTE) && in->reg >= 4) ||
                        ((flags & RM_BYTE) && !in->in_memory && in->rm >= 4));
}

static void take_immediate(struct fields *in, unsigned flags)
{
    // In the group of 0xf6 and 0xf7, only test has an immediate.
    if ((in->opcode & ~1U) == 0xf6 && in->digit == 0)
        flags |= IMMEDIATE;
    if (flags & (IMMEDIATE_8 | IMMEDIATE_16))
        in->immediate = fields_take(in, flags & IMMEDIATE_8 ? BYTE : WORD);
    else if (flags & (IMMEDIATE | IMMEDIATE_WIDE))
        in->immediate =
            fields_take(in, in->width == QWORD && (flags & IMMEDIATE) ? DWORD : in->width);
}

bool common_translate(struct emitter *out, const uint8_t bytes[DECODE_LOOKAHEAD])
{
    struct fields in;
    fields_take_opcode(&in, bytes);
    const struct form *form = &FORMS[in.opcode];
    if (!form->translate || in.locked || (in.repeat && !(form->flags & ANY_REPEAT)) ||
        (in.width == WORD && (form->flags & NOT_16)))
        return false;
    if (form->flags & MODRM)
        fields_take_operands(&in);
    if ((form->flags & BYTES) && !(form->flags & NOT_16))
        in.width = BYTE;
    take_immediate(&in, form->flags);
    if (uses_high_byte(&in, form->flags) || in.at - bytes > LONGEST_INSTRUCTION)
        return false;
    struct emitter attempt = *out;
    attempt.next_offset = (uint16_t)(out->offset + (in.at - bytes));
    if (!form->translate(&attempt, &in, form->operation))
        return false;
    *out = attempt;
    return true;
}
