#include "collector/lookahead/x86_64/common.h"
#include "collector/lookahead/x86_64/xsave.h"

static uint8_t address_register(ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE)
        return ZERO;
    if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_EIP)
        return CODE_PAGE;
    return (uint8_t)ZydisRegisterGetId(name);
}

static struct address_form form_of(const struct decoded *decoded, const ZydisDecodedOperand *memory)
{
    uint8_t segment = memory->mem.segment == ZYDIS_REGISTER_FS ? FS_BASE : ZERO;
    if (memory->mem.segment == ZYDIS_REGISTER_GS)
        segment = GS_BASE;
    // Zydis 4.0 takes "no base" for r13d under REX.B and a 32-bit address.
    const ZydisDecodedInstructionRaw *raw = &decoded->instruction.raw;
    bool no_base = raw->modrm.mod == 0 && raw->modrm.rm == RSP && raw->sib.base == RBP;
    return (struct address_form){
        .base = no_base ? ZERO : address_register(memory->mem.base),
        .index = address_register(memory->mem.index),
        .scale = (uint8_t)__builtin_ctz(memory->mem.scale ?: 1),
        .segment = segment,
        .truncated = decoded->instruction.address_width == 32,
        .displacement = (int32_t)(no_base ? raw->disp.value : memory->mem.disp.value),
    };
}

// No stub can run these. They use registers that their operand lists do not show, or the clock.
static bool emit_special_operation(struct emitter *out, const struct decoded *decoded)
{
    struct uop uop = {.operation = OP_XSAVE};
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_VZEROUPPER:
        emit(out, (struct uop){OP_CLEAR_VECTORS, .detail = 16});
        return true;
    case ZYDIS_MNEMONIC_VZEROALL:
        emit(out, (struct uop){OP_CLEAR_VECTORS, .detail = 0});
        return true;
    case ZYDIS_MNEMONIC_RDTSC:
        emit(out, (struct uop){OP_READ_CLOCK, .detail = false});
        return true;
    case ZYDIS_MNEMONIC_RDTSCP:
        emit(out, (struct uop){OP_READ_CLOCK, .detail = true});
        return true;
    case ZYDIS_MNEMONIC_XSAVE:
        uop.detail = XSAVE_STANDARD;
        break;
    case ZYDIS_MNEMONIC_XSAVEC:
        uop.detail = XSAVE_COMPACT;
        break;
    case ZYDIS_MNEMONIC_XRSTOR:
        uop.detail = XSAVE_RESTORE;
        break;
    default:
        return false;
    }
    emit(out, with_address(uop, emit_address(out, form_of(decoded, &decoded->operands[0]))));
    return true;
}

void native_translate(struct emitter *out, struct stubs *stubs,
                      const uint8_t bytes[LONGEST_INSTRUCTION])
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct decoded decoded;
    out->next_offset = out->offset + LONGEST_INSTRUCTION;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, LONGEST_INSTRUCTION,
                                           &decoded.instruction, decoded.operands))) {
        emit_end(out, END_UNSUPPORTED);
        return;
    }
    out->next_offset = out->offset + decoded.instruction.length;
    if (emit_special_operation(out, &decoded))
        return;
    const ZydisDecodedOperand *memory;
    enum window_end end;
    stub_offset stub;
    enum permission permission = allow_instruction(&decoded, &memory, &end);
    if (permission == PERMISSION_SKIP)
        return;
    if (permission == PERMISSION_DENIED || !stubs_get(stubs, &decoded, bytes, &stub)) {
        emit_end(out, end);
        return;
    }
    struct uop uop = {OP_NATIVE, .immediate = (int32_t)stub};
    if (memory) {
        uop.operation =
            memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? OP_NATIVE_INTO : OP_NATIVE_FROM;
        uop.size = (uint8_t)(memory->size / 8);
        uop = with_address(uop, emit_address(out, form_of(&decoded, memory)));
    }
    emit(out, uop);
}
