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

// Branches that capstone 4 does not know, recognised by their encoding.
static const struct {
    uint32_t mask, value;
    enum insn_kind kind;
    unsigned offset_bits; // from bit 5
} NEWER[] = {
    {0xfeff0000, 0xd61f0000, INSN_INDIRECT_JUMP, 0}, // with pointer authentication or without
    {0xfeff0000, 0xd63f0000, INSN_INDIRECT_CALL, 0},
    {0xfeff0000, 0xd65f0000, INSN_RETURN, 0},
    {0xffc0001f, 0x5500001f, INSN_RETURN, 0},            // retaasppc
    {0xff000010, 0x54000010, INSN_CONDITIONAL_JUMP, 19}, // bc.eq
    {0x7e000000, 0x74000000, INSN_CONDITIONAL_JUMP, 9},  // cbeq
    {0xffff0000, 0x00000000, INSN_TRAP, 0},              // udf
};

static bool decode_newer(uint32_t word, link_addr address, struct insn *insn)
{
    for (size_t i = 0; i < COUNT_OF(NEWER); i++) {
        if ((word & NEWER[i].mask) != NEWER[i].value)
            continue;
        insn->kind = NEWER[i].kind;
        if (NEWER[i].offset_bits) {
            unsigned spare = 32 - NEWER[i].offset_bits;
            int64_t words = (int32_t)(word >> 5 << spare) >> spare;
            insn->target.v = address.v + (uint64_t)(words * INSN_SIZE);
        }
        return true;
    }
    return false;
}

static bool decode(struct decoder *base, const uint8_t *bytes, size_t size, link_addr address,
                   struct insn *insn)
{
    const struct aarch64_decoder *decoder = (const struct aarch64_decoder *)base;
    uint32_t word;
    if (size < INSN_SIZE)
        return false;
    memcpy(&word, bytes, sizeof word);
    *insn = (struct insn){.length = INSN_SIZE};
    if (decode_newer(word, address, insn))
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
