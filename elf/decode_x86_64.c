// Zydis rather than capstone, whose version 4 does not know AVX-512 and so cannot read glibc.
#include "base/memory.h"
#include "elf/decode.h"

#include <Zydis/Zydis.h>

struct x86_decoder {
    struct decoder base;
    ZydisDecoder zydis;
};

static enum insn_kind classify(const ZydisDecodedInstruction *decoded, uint8_t first_byte)
{
    bool direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return direct ? INSN_CALL : INSN_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return direct ? INSN_JUMP : INSN_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return INSN_RETURN;
    case ZYDIS_MNEMONIC_UD2:
        return INSN_TRAP;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_INT:
        return INSN_SYSTEM_CALL;
    default:
        if (direct)
            return INSN_CONDITIONAL_JUMP;
        return first_byte == 0xf0 ? INSN_LOCKED : INSN_PLAIN;
    }
}

static bool decode(struct decoder *base, const uint8_t *bytes, size_t size, link_addr address,
                   struct insn *insn)
{
    const struct x86_decoder *decoder = (const struct x86_decoder *)base;
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder->zydis, NULL, bytes, size, &decoded)))
        return false;
    uint64_t next = address.v + decoded.length;
    *insn = (struct insn){.kind = classify(&decoded, bytes[0]), .length = decoded.length};
    if (insn_has_target(insn->kind))
        insn->target.v = next + (uint64_t)decoded.raw.imm[0].value.s;
    if ((decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) && decoded.raw.modrm.mod == 0 &&
        decoded.raw.modrm.rm == 5)
        insn->operand.v = next + (uint64_t)decoded.raw.disp.value;
    return true;
}

static char *print(struct decoder *decoder, const uint8_t *bytes, size_t size, link_addr address)
{
    (void)decoder;
    ZydisDisassembledInstruction insn;
    return xstrdup(
        ZYAN_SUCCESS(ZydisDisassembleATT(ZYDIS_MACHINE_MODE_LONG_64, address.v, bytes, size, &insn))
            ? insn.text
            : "<unknown>");
}

static void destroy(struct decoder *decoder)
{
    free(decoder);
}

struct decoder *decoder_create_x86_64(void)
{
    struct x86_decoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->base = (struct decoder){decode, print, destroy};
    ZydisDecoderInit(&decoder->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder->zydis, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return &decoder->base;
}
