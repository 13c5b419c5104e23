// Instructions as the interpreter runs them: decoded once into a few micro-operations, which
// do not depend on the address where their page is mapped.
#pragma once

#include <stdint.h>

// In the order of their encoding, then some of our own.
enum general_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    REAL_REGISTERS = 16,
    ZERO = REAL_REGISTERS,
    TEMPORARY,
    ADDRESS,   // a memory operand that takes two steps to compute
    CODE_PAGE, // the start of the page being executed
    FS_BASE,
    GS_BASE,
    REGISTER_COUNT,
};

// The base-2 logarithm of an operand's bytes.
enum width {
    BYTE,
    WORD,
    DWORD,
    QWORD,
    WIDTHS,
};

// Below, `source` is registers[source] + immediate, and `memory` is the operand at
// registers[base] + (registers[index] << scale) + displacement.
#define ARITHMETIC_FAMILIES(X, name)                                                               \
    X(name)        /* target op= source */                                                         \
    X(name##_FROM) /* target op= memory */                                                         \
    X(name##_INTO) /* memory op= source */

// Each of these has a code for every width: OP_ADD + QWORD. The compiler relies on their order.
#define SIZED_OPERATIONS(X)                                                                        \
    ARITHMETIC_FAMILIES(X, ADD)                                                                    \
    ARITHMETIC_FAMILIES(X, OR)                                                                     \
    ARITHMETIC_FAMILIES(X, AND)                                                                    \
    ARITHMETIC_FAMILIES(X, SUB)                                                                    \
    ARITHMETIC_FAMILIES(X, XOR)                                                                    \
    ARITHMETIC_FAMILIES(X, CMP)                                                                    \
    ARITHMETIC_FAMILIES(X, TEST)                                                                   \
    ARITHMETIC_FAMILIES(X, MOV)                                                                    \
    X(LEA)                                                                                         \
    X(INC)                                                                                         \
    X(DEC)                                                                                         \
    X(NEG)                                                                                         \
    X(NOT)                                                                                         \
    X(SHL)                                                                                         \
    X(SHR)                                                                                         \
    X(SAR)                                                                                         \
    X(CMOV)                                                                                        \
    X(BIT_TEST)                                                                                    \
    X(ZERO_EXTEND) /* the width is the source's; `detail` bits at the top are cleared */           \
    X(ZERO_EXTEND_FROM)                                                                            \
    X(SIGN_EXTEND)                                                                                 \
    X(SIGN_EXTEND_FROM)

#define PLAIN_OPERATIONS(X)                                                                        \
    X(MOV_WIDE)                                                                                    \
    X(IMUL_32)                                                                                     \
    X(IMUL_64)                                                                                     \
    X(SET)                                                                                         \
    X(PUSH)                                                                                        \
    X(POP)                                                                                         \
    X(READ_FLAGS)                                                                                  \
    X(WRITE_FLAGS)                                                                                 \
    X(SET_DIRECTION)                                                                               \
    X(STRING)                                                                                      \
    X(CLEAR_VECTORS) /* from byte `detail` of each */                                              \
    X(XSAVE)         /* `detail` is an xsave_action */                                             \
    X(READ_SHADOW_STACK)                                                                           \
    X(READ_CLOCK)  /* with `detail`, also the CPU's number */                                      \
    X(NATIVE)      /* runs the stub at `immediate` */                                              \
    X(NATIVE_FROM) /* on `size` bytes of memory */                                                 \
    X(NATIVE_INTO)                                                                                 \
    X(END) /* of the window; `detail` says why */                                                  \
    /* These leave the block. The first two take no branch. */                                     \
    X(CONTINUE)                                                                                    \
    X(STRADDLE) /* the instruction runs on into the next page */                                   \
    X(JUMP_IF)                                                                                     \
    X(JUMP_IF_COUNT) /* if rcx is zero, or with `detail` if it is not */                           \
    X(JUMP)                                                                                        \
    X(CALL)                                                                                        \
    X(JUMP_INDIRECT)                                                                               \
    X(CALL_INDIRECT)                                                                               \
    X(RETURN)

enum operation {
#define X(name) OP_##name, OP_##name##_WORD, OP_##name##_DWORD, OP_##name##_QWORD,
    SIZED_OPERATIONS(X)
#undef X
#define X(name) OP_##name,
    PLAIN_OPERATIONS(X)
#undef X
        OPERATION_COUNT
};

// From a family's first code to its other two.
enum {
    FROM_MEMORY = WIDTHS,
    INTO_MEMORY = 2 * WIDTHS,
};

// The `detail` of OP_STRING is the instruction's opcode; `target` is its repeat prefix, or 0;
// `displacement` is its offset in the page.
enum {
    OPCODE_MOVS = 0xa4,
    OPCODE_CMPS = 0xa6,
    OPCODE_STOS = 0xaa,
    OPCODE_LODS = 0xac,
    OPCODE_SCAS = 0xae,
    PREFIX_REPNE = 0xf2,
    PREFIX_REP = 0xf3,
};

struct uop {
    uint8_t operation;
    uint8_t target, source;
    uint8_t detail; // mostly a condition code
    union {
        struct {
            uint8_t base, index, scale, size;
        };
        struct {
            uint16_t offset, next_offset; // of a branch and what follows it, in the page
        };
    };
    union {
        struct {
            int32_t displacement; // of a branch: from `next_offset`
            union {
                int32_t immediate;
                uint32_t link; // the block that it last led to
            };
        };
        uint64_t wide;
    };
};

_Static_assert(sizeof(struct uop) == 16 && OPERATION_COUNT <= 256, "uops must stay small");

enum {
    LONGEST_INSTRUCTION = 15,
    MOST_UOPS = 6, // for one instruction
};
