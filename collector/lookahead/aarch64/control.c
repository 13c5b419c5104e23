// Branches, and the instructions that enter the kernel.
#include "collector/lookahead/aarch64/cpu.h"

static inline enum step branch_by(struct cpu *cpu, bool is_taken, uint64_t instructions)
{
    cpu->target.v = cpu->ip.v + instructions * INSTRUCTION_BYTES;
    return is_taken ? STEP_TAKEN : STEP_NEXT;
}

static inline void link(struct cpu *cpu)
{
    cpu->registers.general[LINK_REGISTER] = cpu->ip.v + INSTRUCTION_BYTES;
}

static enum step branch(struct cpu *cpu, uint32_t word)
{
    if (bit(word, 31))
        link(cpu);
    return branch_by(cpu, true, signed_field(word, 0, 26));
}

static enum step branch_on_flags(struct cpu *cpu, uint32_t word)
{
    if (bit(word, 4))
        return cpu_refuse(cpu);
    return branch_by(cpu, cpu_holds(cpu, field(word, 0, 4)), signed_field(word, 5, 19));
}

static enum step branch_on_zero(struct cpu *cpu, uint32_t word)
{
    uint64_t value = cpu_get(cpu, rd(word));
    bool is_zero = bit(word, 31) ? !value : !(uint32_t)value;
    return branch_by(cpu, is_zero != bit(word, 24), signed_field(word, 5, 19));
}

static enum step branch_on_bit(struct cpu *cpu, uint32_t word)
{
    bool is_set = cpu_get(cpu, rd(word)) >> (bit(word, 31) * 32 + field(word, 19, 5)) & 1;
    return branch_by(cpu, is_set == bit(word, 24), signed_field(word, 5, 14));
}

static bool is_authenticating_branch(const struct cpu *cpu, uint32_t word)
{
    bool is_return = field(word, 21, 2) == 2;
    if (!cpu->signature_bits || field(word, 11, 5) != 1)
        return false;
    if (bit(word, 24))
        return !is_return;
    return rd(word) == SP_OR_ZERO && (!is_return || rn(word) == SP_OR_ZERO);
}

// A target without a landing pad is not noticed; the thread crashes there.
static enum step branch_to_register(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 21, 3);
    uint64_t pointer = cpu_get(cpu, rn(word));
    if (operation > 2 || rm(word) != SP_OR_ZERO)
        return cpu_refuse(cpu);
    if (word & 0x0100fc1f) {
        if (!is_authenticating_branch(cpu, word))
            return cpu_refuse(cpu);
        pointer = cpu_strip(cpu, operation == 2 ? cpu_get(cpu, LINK_REGISTER) : pointer);
    }
    if (pointer & (cpu->signature_bits | KERNEL_HALF))
        return cpu_end(cpu, END_FAULT);
    if (operation == 1)
        link(cpu);
    cpu->target = untagged(pointer);
    return STEP_TAKEN;
}

static enum step raise_exception(struct cpu *cpu, uint32_t word)
{
    return cpu_end(cpu, is_svc(word) ? END_SYSTEM_CALL : END_FAULT);
}

const struct encoding CONTROL_ENCODINGS[] = {
    {0x7c000000, 0x14000000, branch},
    {0xff000000, 0x54000000, branch_on_flags},
    {0x7e000000, 0x34000000, branch_on_zero},
    {0x7e000000, 0x36000000, branch_on_bit},
    {0xfe000000, 0xd6000000, branch_to_register},
    {0xff000000, 0xd4000000, raise_exception},
    {0},
};
