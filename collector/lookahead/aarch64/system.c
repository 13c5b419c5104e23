// Hints, barriers, cache maintenance and system registers.
#include "base/clock.h"
#include "collector/lookahead/aarch64/access.h"
#include "collector/lookahead/window/effort.h"

#define READ_OURS(name)                                                                            \
    ({                                                                                             \
        uint64_t ours;                                                                             \
        __asm__ volatile("mrs %0, " name : "=r"(ours));                                            \
        ours;                                                                                      \
    })

// Bits 5 to 20 of the instruction.
enum system_operand {
    CACHE_TYPE = 0xd801,
    ZERO_BLOCK_SIZE = 0xd807,
    RANDOM_NUMBER = 0xd920,
    RESEEDED_RANDOM_NUMBER = 0xd921,
    FLAGS = 0xda10,
    FLOAT_CONTROL = 0xda20,
    FLOAT_STATUS = 0xda21,
    THREAD_POINTER = 0xde82,
    COUNTER_FREQUENCY = 0xdf00,
    COUNTER = 0xdf02,
    SELF_SYNCHRONISED_COUNTER = 0xdf06,
    FIRST_IDENTITY = 0xc000,
    LAST_IDENTITY = 0xc03f,
    ZERO_BLOCK = 0x5ba1,
    INVALIDATE_CODE = 0x5ba9,
    CLEAN_TO_MEMORY = 0x5bd1,
    CLEAN_TO_CODE = 0x5bd9,
    CLEAN_AND_INVALIDATE = 0x5bf1,
};

enum hint {
    NOP = 0,
    YIELD = 1,
    WFE = 2,
    SEV = 4,
    SEVL = 5,
    DGH = 6,
    XPACLRI = 7,
    PACIA1716 = 8,
    PACIB1716 = 10,
    AUTIA1716 = 12,
    AUTIB1716 = 14,
    CSDB = 20,
    PACIAZ = 24,
    PACIBSP = 27,
    AUTIAZ = 28,
    AUTIBSP = 31,
    BTI = 32,
    BTI_JC = 38,
    CHKFEAT = 40,
};

enum {
    LARGEST_ZERO_BLOCK = 2048,
    ZERO_BLOCK_PROHIBITED = 1 << 4,
    BARRIER_CLEAR_MONITOR = 2,
};

static enum step take_hint(struct cpu *cpu, enum hint hint)
{
    uint64_t *x = cpu->registers.general;
    switch ((int)hint) {
    case PACIAZ ... PACIBSP:
        x[LINK_REGISTER] = cpu_sign(cpu, x[LINK_REGISTER]);
        return STEP_NEXT;
    case XPACLRI:
    case AUTIAZ ... AUTIBSP:
        return cpu_strip_register(cpu, LINK_REGISTER);
    case AUTIA1716:
    case AUTIB1716:
        return cpu_strip_register(cpu, 17);
    case PACIA1716:
    case PACIB1716:
        return cpu->signature_bits ? cpu_end(cpu, END_UNPREDICTABLE) : STEP_NEXT;
    case CHKFEAT:
        return cpu->has_control_stack ? cpu_refuse(cpu) : STEP_NEXT;
    case YIELD:
    case WFE:
        return cpu_end(cpu, END_SPIN);
    case NOP:
    case SEV:
    case SEVL:
    case DGH:
    case CSDB:
    case BTI ... BTI_JC:
        return STEP_NEXT;
    default:
        return cpu_refuse(cpu);
    }
}

static enum step zero_block(struct cpu *cpu, uint64_t pointer)
{
    static const uint8_t zeros[LARGEST_ZERO_BLOCK];
    uint64_t sizing = READ_OURS("dczid_el0"), size = UINT64_C(4) << sizing % 16;
    if (sizing & ZERO_BLOCK_PROHIBITED || size > sizeof zeros)
        return cpu_refuse(cpu);
    cpu->effort_left -= (int64_t)size / BYTES_PER_EFFORT;
    return cpu_write(cpu, pointer & -size, zeros, size) ? STEP_NEXT : STEP_END;
}

static enum step write_system(struct cpu *cpu, uint32_t word)
{
    if ((word & 0xfffff01f) == 0xd503201f)
        return take_hint(cpu, field(word, 5, 7));
    bool is_barrier = (word & 0xfffff01f) == 0xd503301f;
    unsigned barrier = field(word, 5, 3);
    if (is_barrier && barrier == BARRIER_CLEAR_MONITOR)
        cpu->monitor.size = 0;
    if (is_barrier && (barrier == BARRIER_CLEAR_MONITOR || (barrier >= 4 && barrier < 7)))
        return STEP_NEXT;
    uint64_t value = cpu_get(cpu, rd(word));
    switch (field(word, 5, 16)) {
    case ZERO_BLOCK:
        return zero_block(cpu, value);
    case INVALIDATE_CODE:
    case CLEAN_TO_MEMORY:
    case CLEAN_TO_CODE:
    case CLEAN_AND_INVALIDATE:
        return cpu_read(cpu, value, &(uint8_t){0}, 1) ? STEP_NEXT : STEP_END;
    case FLAGS:
        cpu->registers.flags = value & UINT64_C(15) << FLAGS_SHIFT;
        return STEP_NEXT;
    case FLOAT_CONTROL: // NOLINT(bugprone-branch-clone): it does not compare assembly
        __asm__ volatile("msr fpcr, %0" : : "r"(value));
        return STEP_NEXT;
    case FLOAT_STATUS:
        __asm__ volatile("msr fpsr, %0" : : "r"(value));
        return STEP_NEXT;
    case THREAD_POINTER:
        cpu->thread_pointer = value;
        return STEP_NEXT;
    default:
        return cpu_refuse(cpu);
    }
}

// The first read in a window gives the real time. From there it goes at the thread's own pace.
static uint64_t read_counter(struct cpu *cpu)
{
    cpu->effort_left -= EFFORT_PER_CLOCK_READ;
    int64_t ticks_left = cpu->effort_left / EFFORT_PER_NS * (int64_t)READ_OURS("cntfrq_el0") /
                         (int64_t)NS_PER_SECOND;
    cpu->clock_at_end = cpu->clock_at_end ?: READ_OURS("cntvct_el0") + (uint64_t)ticks_left;
    return cpu->clock_at_end - (uint64_t)ticks_left;
}

static inline enum step give(struct cpu *cpu, uint32_t word, uint64_t value)
{
    cpu_set(cpu, rd(word), value);
    return STEP_NEXT;
}

static enum step read_system(struct cpu *cpu, uint32_t word)
{
    switch (field(word, 5, 16)) {
    case THREAD_POINTER:
        return give(cpu, word, cpu->thread_pointer);
    case FLAGS:
        return give(cpu, word, cpu->registers.flags);
    case FLOAT_CONTROL:
        return give(cpu, word, READ_OURS("fpcr"));
    case FLOAT_STATUS:
        return give(cpu, word, READ_OURS("fpsr"));
    case CACHE_TYPE:
        return give(cpu, word, READ_OURS("ctr_el0"));
    case ZERO_BLOCK_SIZE:
        return give(cpu, word, READ_OURS("dczid_el0"));
    case COUNTER_FREQUENCY:
        return give(cpu, word, READ_OURS("cntfrq_el0"));
    case COUNTER:
    case SELF_SYNCHRONISED_COUNTER:
        return give(cpu, word, read_counter(cpu));
    case FIRST_IDENTITY ... LAST_IDENTITY:
    case RANDOM_NUMBER:
    case RESEEDED_RANDOM_NUMBER:
        return cpu_end(cpu, END_UNPREDICTABLE);
    default:
        return cpu_refuse(cpu);
    }
}

const struct encoding SYSTEM_ENCODINGS[] = {
    {0xffe00000, 0xd5000000, write_system},
    {0xffe00000, 0xd5200000, read_system},
    {0},
};
