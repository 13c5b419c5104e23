#include "base/memory.h"
#include "elf/decode.h"

#include <capstone/capstone.h>
#include <string.h>

enum {
    INSN_SIZE = 4
};

struct aarch64_decoder {
    struct decoder base;
    csh capstone;
    cs_insn *scratch;
};

static enum insn_kind classify(const cs_insn *decoded)
{
    arm64_cc condition = decoded->detail->arm64.cc;
    switch (decoded->id) {
    case ARM64_INS_B:
        return condition == ARM64_CC_INVALID ? INSN_JUMP : INSN_CONDITIONAL_JUMP;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return INSN_CONDITIONAL_JUMP;
    case ARM64_INS_BL:
        return INSN_CALL;
    case ARM64_INS_SVC:
        return INSN_SYSTEM_CALL;
    case ARM64_INS_BRK:
        return INSN_TRAP;
    default:
        return INSN_PLAIN;
    }
}

// Branches to a register are told by their encoding, because capstone 4 does not know the forms
// with pointer authentication.
static enum insn_kind classify_register_branch(uint32_t word)
{
    static const enum insn_kind by_opcode[] = {INSN_INDIRECT_JUMP, INSN_INDIRECT_CALL, INSN_RETURN,
                                               INSN_NONE};
    return (word & 0xfe9f0000) == 0xd61f0000 ? by_opcode[word >> 21 & 3] : INSN_NONE;
}

static bool decode(struct decoder *base, const uint8_t *bytes, size_t size, link_addr address,
                   struct insn *insn)
{
    const struct aarch64_decoder *decoder = (const struct aarch64_decoder *)base;
    uint32_t word;
    if (size < INSN_SIZE)
        return false;
    memcpy(&word, bytes, sizeof word);
    *insn = (struct insn){.kind = classify_register_branch(word), .length = INSN_SIZE};
    if (insn->kind != INSN_NONE)
        return true;
    // Every other branch is in the base instruction set, so what capstone does not know is plain.
    bool known = cs_disasm_iter(decoder->capstone, &bytes, &size, &address.v, decoder->scratch);
    insn->kind = known ? classify(decoder->scratch) : INSN_PLAIN;
    if (insn_has_target(insn->kind)) {
        const cs_arm64 *detail = &decoder->scratch->detail->arm64;
        insn->target.v = (uint64_t)detail->operands[detail->op_count - 1].imm;
    }
    return true;
}

static char *print(struct decoder *base, const uint8_t *bytes, size_t size, link_addr address)
{
    struct aarch64_decoder *decoder = (struct aarch64_decoder *)base;
    return cs_disasm_iter(decoder->capstone, &bytes, &size, &address.v, decoder->scratch)
               ? xasprintf("%s %s", decoder->scratch->mnemonic, decoder->scratch->op_str)
               : xstrdup("<unknown>");
}

static void destroy(struct decoder *base)
{
    struct aarch64_decoder *decoder = (struct aarch64_decoder *)base;
    cs_free(decoder->scratch, 1);
    cs_close(&decoder->capstone);
    free(decoder);
}

struct error *decoder_create_aarch64(struct decoder **result)
{
    csh capstone;
    cs_err status = cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone);
    if (status != CS_ERR_OK)
        return error_new("capstone cannot decode AArch64: %s", cs_strerror(status));
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    struct aarch64_decoder *decoder = xcalloc(1, sizeof *decoder);
    *decoder = (struct aarch64_decoder){{decode, print, destroy}, capstone, cs_malloc(capstone)};
    *result = &decoder->base;
    return NULL;
}
