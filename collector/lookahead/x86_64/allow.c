#include "collector/lookahead/x86_64/allow.h"

#include "collector/lookahead/x86_64/cpu.h"

#define CATEGORY(name) [ZYDIS_CATEGORY_##name] = true

static const bool COMPUTES[ZYDIS_CATEGORY_MAX_VALUE + 1] = {
    CATEGORY(ADOX_ADCX), CATEGORY(AES),           CATEGORY(AVX),         CATEGORY(AVX2),
    CATEGORY(AVX512),    CATEGORY(AVX512_BITALG), CATEGORY(AVX512_VBMI), CATEGORY(BINARY),
    CATEGORY(BITBYTE),   CATEGORY(BLEND),         CATEGORY(BMI1),        CATEGORY(BMI2),
    CATEGORY(BROADCAST), CATEGORY(CMOV),          CATEGORY(COMPRESS),    CATEGORY(CONFLICT),
    CATEGORY(CONVERT),   CATEGORY(DATAXFER),      CATEGORY(EXPAND),      CATEGORY(FCMOV),
    CATEGORY(FMA4),      CATEGORY(FP16),          CATEGORY(GFNI),        CATEGORY(IFMA),
    CATEGORY(KMASK),     CATEGORY(LOGICAL),       CATEGORY(LOGICAL_FP),  CATEGORY(LZCNT),
    CATEGORY(MMX),       CATEGORY(PCLMULQDQ),     CATEGORY(ROTATE),      CATEGORY(SEMAPHORE),
    CATEGORY(SETCC),     CATEGORY(SHA),           CATEGORY(SHIFT),       CATEGORY(SSE),
    CATEGORY(STTNI),     CATEGORY(VAES),          CATEGORY(VBMI2),       CATEGORY(VEX),
    CATEGORY(VFMA),      CATEGORY(VPCLMULQDQ),    CATEGORY(X87_ALU),
};

static bool computes(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CLC:
    case ZYDIS_MNEMONIC_STC:
    case ZYDIS_MNEMONIC_CMC:
    case ZYDIS_MNEMONIC_LAHF:
    case ZYDIS_MNEMONIC_SAHF:
        return true;
    // These restore state that their operand lists do not show.
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
    case ZYDIS_MNEMONIC_FRSTOR:
    case ZYDIS_MNEMONIC_VZEROUPPER:
    case ZYDIS_MNEMONIC_VZEROALL:
        return false;
    default:
        return COMPUTES[instruction->meta.category] &&
               instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX &&
               !(instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED);
    }
}

static bool does_nothing(const ZydisDecodedInstruction *instruction)
{
    ZydisInstructionCategory category = instruction->meta.category;
    ZydisMnemonic mnemonic = instruction->mnemonic;
    // The register form of prefetchw is a no-op on Intel, but undefined on AMD.
    if ((instruction->opcode == 0x0d && instruction->raw.modrm.mod == 3) ||
        instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return false;
    return category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
           category == ZYDIS_CATEGORY_PREFETCH || mnemonic == ZYDIS_MNEMONIC_LFENCE ||
           mnemonic == ZYDIS_MNEMONIC_SFENCE || mnemonic == ZYDIS_MNEMONIC_MFENCE;
}

static enum window_end reason_for(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_SYSCALL:
        return END_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_RDPMC:
    case ZYDIS_MNEMONIC_RDPID:
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_LSL:
    case ZYDIS_MNEMONIC_XBEGIN:
        return END_UNPREDICTABLE;
    case ZYDIS_MNEMONIC_PAUSE:
    case ZYDIS_MNEMONIC_TPAUSE:
    case ZYDIS_MNEMONIC_UMWAIT:
    case ZYDIS_MNEMONIC_MWAITX:
        return END_SPIN;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
        return END_FAULT;
    default:
        return END_UNSUPPORTED;
    }
}

static bool is_modelled(ZydisRegister name)
{
    switch (ZydisRegisterGetClass(name)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
    case ZYDIS_REGCLASS_X87:
    case ZYDIS_REGCLASS_MMX:
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
    case ZYDIS_REGCLASS_MASK:
    case ZYDIS_REGCLASS_FLAGS:
        return true;
    default:
        return name == ZYDIS_REGISTER_MXCSR || name == ZYDIS_REGISTER_X87CONTROL ||
               name == ZYDIS_REGISTER_X87STATUS || name == ZYDIS_REGISTER_X87TAG;
    }
}

static bool stays_in_scratch(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
    // A bit offset in a register reaches any distance from the operand; so does a vector of
    // indices, whose type is not MEM.
    bool bit_string = decoded->instruction.meta.category == ZYDIS_CATEGORY_BITBYTE &&
                      operand == decoded->operands &&
                      decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    return !bit_string && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
           operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT &&
           operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM && operand->size >= 8 &&
           operand->size <= 8 * VECTOR_BYTES;
}

enum permission allow_instruction(const struct decoded *decoded, const ZydisDecodedOperand **memory,
                                  enum window_end *end)
{
    *memory = NULL;
    *end = reason_for(&decoded->instruction);
    if (*end == END_UNSUPPORTED && does_nothing(&decoded->instruction))
        return PERMISSION_SKIP;
    if (*end != END_UNSUPPORTED || !computes(&decoded->instruction))
        return PERMISSION_DENIED;
    for (int i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !*memory &&
            stays_in_scratch(decoded, operand))
            *memory = operand;
        else if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                 (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || !is_modelled(operand->reg.value)))
            return PERMISSION_DENIED;
    }
    return PERMISSION_RUN;
}
