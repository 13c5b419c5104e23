// Appends the uops of one instruction.
#pragma once

#include "collector/lookahead/window/window.h"
#include "collector/lookahead/x86_64/uop.h"

// A memory operand as the instruction states it.
struct address_form {
    uint8_t base, index, scale; // ZERO for none; a base of CODE_PAGE means rip
    uint8_t segment;            // FS_BASE, GS_BASE or ZERO
    bool truncated;             // to 32 bits
    int32_t displacement;
};

struct emitter {
    struct uop *next;
    uint16_t offset, next_offset; // of the instruction in its page, and of its end
    bool ends_block;              // control never falls through
};

static inline void emit(struct emitter *out, struct uop uop)
{
    *out->next++ = uop;
}

static inline void emit_end(struct emitter *out, enum window_end end)
{
    emit(out, (struct uop){OP_END, .detail = (uint8_t)end, .offset = out->offset});
    out->ends_block = true;
}

static inline void emit_branch(struct emitter *out, struct uop uop)
{
    uop.offset = out->offset;
    uop.next_offset = out->next_offset;
    emit(out, uop);
    out->ends_block = uop.operation != OP_JUMP_IF && uop.operation != OP_JUMP_IF_COUNT;
}

static inline struct uop with_address(struct uop uop, struct address_form form)
{
    uop.base = form.base;
    uop.index = form.index;
    uop.scale = form.scale;
    uop.displacement = form.displacement;
    return uop;
}

// Returns a form that one uop can hold, after emitting whatever must come first.
static inline struct address_form emit_address(struct emitter *out, struct address_form form)
{
    if (form.base == CODE_PAGE && form.displacement <= INT32_MAX - out->next_offset) {
        form.displacement += out->next_offset;
    } else if (form.base == CODE_PAGE) {
        emit(out, (struct uop){OP_MOV + QWORD, ADDRESS, CODE_PAGE, .immediate = out->next_offset});
        form.base = ADDRESS;
    }
    if (form.truncated || (form.segment != ZERO && form.base != ZERO)) {
        emit(out,
             with_address(
                 (struct uop){OP_LEA + (form.truncated ? DWORD : QWORD), .target = ADDRESS}, form));
        return (struct address_form){form.segment, ADDRESS, .segment = ZERO};
    }
    if (form.segment != ZERO)
        form.base = form.segment;
    return form;
}
