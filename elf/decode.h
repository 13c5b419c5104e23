// One instruction decoder for all architectures: length, effect on control flow, direct target.
#pragma once

#include "base/error.h"
#include "elf/address.h"

#include <stdbool.h>
#include <stddef.h>

enum insn_kind {
    INSN_NONE, // no instruction starts here
    INSN_PLAIN,
    INSN_LOCKED, // plain, with an x86 lock prefix in its first byte
    INSN_SYSTEM_CALL,
    INSN_CALL,
    INSN_INDIRECT_CALL,
    INSN_CONDITIONAL_JUMP,
    INSN_JUMP,
    INSN_INDIRECT_JUMP,
    INSN_RETURN,
    INSN_TRAP, // never goes on: ud2, brk
};

struct insn {
    enum insn_kind kind;
    uint8_t length;
    link_addr target;  // of a direct call or jump
    link_addr operand; // the address that a pc-relative memory operand names, or 0
};

static inline bool insn_is_call(enum insn_kind kind)
{
    return kind == INSN_CALL || kind == INSN_INDIRECT_CALL;
}

static inline bool insn_has_target(enum insn_kind kind)
{
    return kind == INSN_CALL || kind == INSN_CONDITIONAL_JUMP || kind == INSN_JUMP;
}

static inline bool insn_can_branch(enum insn_kind kind)
{
    return kind >= INSN_CALL && kind <= INSN_RETURN;
}

static inline bool insn_ends_block(enum insn_kind kind)
{
    return kind >= INSN_CONDITIONAL_JUMP;
}

// Whether the next instruction can follow with no taken branch in between.
static inline bool insn_falls_through(enum insn_kind kind)
{
    return kind == INSN_PLAIN || kind == INSN_LOCKED || kind == INSN_SYSTEM_CALL ||
           kind == INSN_CONDITIONAL_JUMP;
}

struct decoder {
    // False if the bytes are no instruction.
    bool (*decode)(struct decoder *decoder, const uint8_t *bytes, size_t size, link_addr address,
                   struct insn *insn);
    // A new string in the assembler's syntax, for bytes that decode.
    char *(*print)(struct decoder *decoder, const uint8_t *bytes, size_t size, link_addr address);
    void (*destroy)(struct decoder *decoder);
};

// `machine` is an EM_* value.
MUST_USE struct error *decoder_create(uint16_t machine, struct decoder **decoder);

struct decoder *decoder_create_x86_64(void);
MUST_USE struct error *decoder_create_aarch64(struct decoder **decoder);
