// Splits an instruction of the legacy encoding into its fields.
#pragma once

#include "collector/lookahead/x86_64/emit.h"

#include <string.h>

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    TWO_BYTE = 0x100, // added to an opcode that follows 0x0f
};

struct fields {
    const uint8_t *at; // the next byte to read
    uint8_t rex, repeat;
    bool narrow, locked;
    unsigned opcode;
    enum width width;
    uint8_t reg, rm; // register numbers
    uint8_t digit;   // the reg field where it extends the opcode
    bool in_memory;
    struct address_form address;
    int64_t immediate;
};

static inline int64_t fields_take(struct fields *in, enum width width)
{
    uint64_t value;
    memcpy(&value, in->at, sizeof value);
    in->at += 1 << width;
    int unused = 64 - (8 << width);
    return (int64_t)(value << unused) >> unused;
}

static inline bool fields_take_prefix(struct fields *in, uint8_t byte)
{
    if ((byte & 0xf0) == 0x40) {
        in->rex = byte;
        return true;
    }
    if (byte == 0x66)
        in->narrow = true;
    else if (byte == PREFIX_REP || byte == PREFIX_REPNE)
        in->repeat = byte;
    else if (byte == 0x64 || byte == 0x65)
        in->address.segment = byte == 0x64 ? FS_BASE : GS_BASE;
    else if (byte == 0x67)
        in->address.truncated = true;
    else if (byte == 0xf0)
        in->locked = true;
    else if ((byte & 0xe7) != 0x26) // the other segments, which mean nothing
        return false;
    in->rex = 0; // it counts only right before the opcode
    return true;
}

// Reads at most 16 bytes.
static inline void fields_take_opcode(struct fields *in, const uint8_t *bytes)
{
    *in = (struct fields){.at = bytes, .address = {ZERO, ZERO, .segment = ZERO}};
    while (in->at < bytes + LONGEST_INSTRUCTION - 1 && fields_take_prefix(in, *in->at))
        in->at++;
    in->opcode = *in->at++;
    if (in->opcode == 0x0f)
        in->opcode = TWO_BYTE + *in->at++;
    in->width = in->narrow ? WORD : DWORD;
    if (in->rex & REX_W)
        in->width = QWORD;
    in->rm = (uint8_t)((in->opcode & 7) | (in->rex & REX_B) << 3);
}

static inline void fields_take_operands(struct fields *in)
{
    uint8_t modrm = *in->at++, mode = modrm >> 6;
    in->digit = modrm >> 3 & 7;
    in->reg = (uint8_t)(in->digit | (in->rex & REX_R) << 1);
    in->rm = (uint8_t)((modrm & 7) | (in->rex & REX_B) << 3);
    in->in_memory = mode != 3;
    if (!in->in_memory)
        return;
    struct address_form *address = &in->address;
    address->base = in->rm;
    uint8_t instead_of_rbp = CODE_PAGE;
    if ((modrm & 7) == RSP) {
        uint8_t sib = *in->at++, index = (uint8_t)((sib >> 3 & 7) | (in->rex & REX_X) << 2);
        address->scale = sib >> 6;
        address->index = index == RSP ? ZERO : index;
        address->base = (uint8_t)((sib & 7) | (in->rex & REX_B) << 3);
        instead_of_rbp = ZERO;
    }
    if (mode == 0 && (address->base & 7) == RBP) {
        address->base = instead_of_rbp;
        mode = 2;
    }
    if (mode)
        address->displacement = (int32_t)fields_take(in, mode == 1 ? BYTE : DWORD);
}
