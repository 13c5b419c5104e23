// Writes the machine code of one stub.
#include "collector/lookahead/x86_64/assembler.h"
#include "collector/lookahead/x86_64/stubs.h"

// Bit sets, by register number.
struct usage {
    uint32_t general, vectors, masks;
};

struct writer {
    struct assembler code;
    const struct registers *registers;
    bool legacy; // an SSE instruction leaves the upper lanes alone
};

// Ends an instruction with register `number` and a rip-relative operand.
static void put_operands(struct writer *writer, unsigned number, const void *place)
{
    PUT(&writer->code, (uint8_t)((number & 7) << 3 | 5));
    put_distance(&writer->code, place);
}

static void move_general(struct writer *writer, bool stores, unsigned number, const void *place)
{
    PUT(&writer->code, number & 8 ? 0x4c : 0x48, stores ? 0x89 : 0x8b);
    put_operands(writer, number, place);
}

// movups, at the full width of the register unless the instruction is SSE: the CPU then does the
// clearing of upper lanes that the instruction implies.
static void move_vector(struct writer *writer, bool stores, unsigned number)
{
    uint8_t opcode = stores ? 0x11 : 0x10, not_r = number & 8 ? 0 : 0x80;
    if (writer->legacy)
        PUT(&writer->code, number & 8 ? 0x44 : 0x40, 0x0f, opcode);
    else if (__builtin_cpu_supports("avx512f"))
        PUT(&writer->code, 0x62, (uint8_t)(not_r | (number & 16 ? 0x61 : 0x71)), 0x7c, 0x48,
            opcode);
    else
        PUT(&writer->code, 0xc5, (uint8_t)(not_r | 0x7c), opcode);
    put_operands(writer, number, writer->registers->vectors[number]);
}

static void move_all(struct writer *writer, bool stores, struct usage usage)
{
    for (unsigned number = 0; number < VECTOR_REGISTERS; number++) {
        if (usage.general >> number & 1)
            move_general(writer, stores, number, &writer->registers->general[number]);
        if (usage.vectors >> number & 1)
            move_vector(writer, stores, number);
        if (usage.masks >> number & 1) {
            PUT(&writer->code, 0xc4, 0xe1, 0xf8, stores ? 0x91 : 0x90); // kmovq
            put_operands(writer, number, &writer->registers->masks[number]);
        }
    }
}

static struct usage usage_of(const struct decoded *decoded, ZydisOperandActions actions)
{
    struct usage usage = {0};
    for (int i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || !(operand->actions & actions))
            continue;
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
        if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
            usage.general |= 1U << (whole - ZYDIS_REGISTER_RAX);
        else if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
            usage.vectors |= 1U << (whole - ZYDIS_REGISTER_ZMM0);
        else if (operand->reg.value >= ZYDIS_REGISTER_K0 && operand->reg.value <= ZYDIS_REGISTER_K7)
            usage.masks |= 1U << (operand->reg.value - ZYDIS_REGISTER_K0);
    }
    return usage;
}

// A register that the instruction does not use. It must need no REX prefix, which excludes `ah`.
static int spare_register(uint32_t used)
{
    static const int candidates[] = {RSI, RDI, RBX, RDX, RCX, RBP};
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        if (!(used >> candidates[i] & 1))
            return candidates[i];
    }
    return -1;
}

// The encoder is not trusted either: what it made must pass the same checks, and say the same.
static bool is_confined_copy(const struct decoded *original, const uint8_t *bytes, size_t size,
                             ZydisRegister pointer)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct decoded copy;
    const ZydisDecodedOperand *memory;
    enum window_end end;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, bytes, size, &copy.instruction, copy.operands)) ||
        copy.instruction.length != size ||
        copy.instruction.mnemonic != original->instruction.mnemonic ||
        copy.instruction.operand_count != original->instruction.operand_count ||
        allow_instruction(&copy, &memory, &end) != PERMISSION_RUN)
        return false;
    for (int i = 0; i < copy.instruction.operand_count; i++) {
        const ZydisDecodedOperand *a = &copy.operands[i], *b = &original->operands[i];
        if (a->type != b->type || (a->type != ZYDIS_OPERAND_TYPE_IMMEDIATE && a->size != b->size))
            return false;
    }
    struct usage a = usage_of(&copy, 0xff), b = usage_of(original, 0xff);
    return memcmp(&a, &b, sizeof a) == 0 &&
           (!memory || (memory->mem.base == pointer && memory->mem.index == ZYDIS_REGISTER_NONE &&
                        !memory->mem.disp.value && memory->mem.segment != ZYDIS_REGISTER_FS &&
                        memory->mem.segment != ZYDIS_REGISTER_GS));
}

static bool put_instruction(struct writer *writer, const struct decoded *decoded, int spare)
{
    ZydisEncoderRequest request;
    if (ZYAN_FAILED(ZydisEncoderDecodedInstructionToEncoderRequest(
            &decoded->instruction, decoded->operands, decoded->instruction.operand_count_visible,
            &request)))
        return false;
    // No segment, and no lock: the scratch memory is ours alone.
    request.prefixes = 0;
    request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
    ZydisRegister pointer = (ZydisRegister)(ZYDIS_REGISTER_RAX + spare);
    for (int i = 0; i < request.operand_count; i++) {
        ZydisEncoderOperand *operand = &request.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        operand->mem = (struct ZydisEncoderOperandMem_){.base = pointer, .size = operand->mem.size};
        move_general(writer, false, (unsigned)spare, (const void *)&writer->registers->operand);
    }
    uint8_t bytes[LONGEST_INSTRUCTION];
    ZyanUSize size = sizeof bytes;
    if (ZYAN_FAILED(ZydisEncoderEncodeInstruction(&request, bytes, &size)) ||
        !is_confined_copy(decoded, bytes, size, pointer))
        return false;
    put_bytes(&writer->code, bytes, size);
    return true;
}

size_t stub_code_write(const struct decoded *decoded, const struct registers *registers,
                       const uint8_t *address, uint8_t out[LONGEST_STUB])
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    struct writer writer = {
        {out, address}, registers, instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY};
    struct usage used = usage_of(decoded, 0xff);
    bool uses_flags = instruction->attributes & ZYDIS_ATTRIB_CPUFLAG_ACCESS;
    int spare = spare_register(used.general);
    if (spare < 0)
        return 0;
    if (uses_flags) {
        PUT(&writer.code, 0x0f, 0xb7); // movzwl
        put_operands(&writer, RAX, &registers->flags);
        PUT(&writer.code, 0x04, 0x7f, 0x9e); // add $0x7f, %al; sahf
    }
    move_all(&writer, false, used);
    if (!put_instruction(&writer, decoded, spare))
        return 0;
    struct usage written = usage_of(decoded, ZYDIS_OPERAND_ACTION_MASK_WRITE);
    written.general = used.general;
    move_all(&writer, true, written);
    if (uses_flags) {
        PUT(&writer.code, 0x9f, 0x0f, 0x90, 0xc0, 0x66, 0x89); // lahf; seto %al; movw
        put_operands(&writer, RAX, &registers->flags);
    }
    if (used.general >> RSP & 1)
        move_general(&writer, false, RSP, &registers->host_stack);
    if (used.vectors && !writer.legacy)
        PUT(&writer.code, 0xc5, 0xf8, 0x77); // vzeroupper
    PUT(&writer.code, 0xb0, 1, 0xc3);        // mov $1, %al; ret
    return (size_t)(writer.code.out - out);
}
