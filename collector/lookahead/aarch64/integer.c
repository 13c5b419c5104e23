// Data processing in the general registers.
#include "collector/lookahead/aarch64/access.h"
#include "collector/lookahead/aarch64/stubs.h"

enum shift {
    SHIFT_LEFT,
    SHIFT_RIGHT,
    SHIFT_SIGNED,
    SHIFT_ROTATE,
};

static inline bool is_wide(uint32_t word)
{
    return bit(word, 31);
}

static inline unsigned width_of(uint32_t word)
{
    return is_wide(word) ? 64 : 32;
}

static inline uint64_t narrowed(uint32_t word, uint64_t value)
{
    return is_wide(word) ? value : (uint32_t)value;
}

static inline uint64_t ones(unsigned count)
{
    return UINT64_MAX >> (64 - count);
}

static inline enum step give(struct cpu *cpu, uint32_t word, uint64_t result)
{
    cpu_set(cpu, rd(word), narrowed(word, result));
    return STEP_NEXT;
}

static inline enum step give_or_set_stack(struct cpu *cpu, uint32_t word, uint64_t result)
{
    cpu->registers.general[rd(word)] = narrowed(word, result);
    return STEP_NEXT;
}

// `amount` is less than `width`.
static inline uint64_t shifted(uint64_t value, enum shift shift, unsigned amount, unsigned width)
{
    if (shift == SHIFT_LEFT)
        return value << amount;
    if (shift == SHIFT_SIGNED)
        return (uint64_t)((int64_t)sign_extend(value, width) >> amount);
    value &= ones(width);
    return value >> amount | (shift == SHIFT_ROTATE && amount ? value << (width - amount) : 0);
}

#define FLAGS_OF(instruction)                                                                      \
    __asm__(instruction "; mrs %0, nzcv" : "=r"(flags) : "r"(left), "r"(right) : "cc")

// Of the addition or the subtraction that `word` asks for.
static inline uint64_t flags_of_sum(uint32_t word, uint64_t left, uint64_t right)
{
    uint64_t flags;
    if (!is_wide(word))
        left <<= 32, right <<= 32;
    if (bit(word, 30)) // NOLINT(bugprone-branch-clone): it does not compare assembly
        FLAGS_OF("cmp %1, %2");
    else
        FLAGS_OF("cmn %1, %2");
    return flags;
}

static inline uint64_t sum(struct cpu *cpu, uint32_t word, uint64_t left, uint64_t right)
{
    if (bit(word, 29))
        cpu->registers.flags = flags_of_sum(word, left, right);
    return bit(word, 30) ? left - right : left + right;
}

static inline enum step sum_with_stack(struct cpu *cpu, uint32_t word, uint64_t right)
{
    uint64_t result = sum(cpu, word, cpu->registers.general[rn(word)], right);
    return bit(word, 29) ? give(cpu, word, result) : give_or_set_stack(cpu, word, result);
}

static enum step add_immediate(struct cpu *cpu, uint32_t word)
{
    return sum_with_stack(cpu, word, field(word, 10, 12) << (bit(word, 22) ? 12 : 0));
}

static enum step add_extended(struct cpu *cpu, uint32_t word)
{
    unsigned amount = field(word, 10, 3);
    if (field(word, 22, 2) || amount > 4)
        return cpu_refuse(cpu);
    return sum_with_stack(cpu, word,
                          extended(cpu_get(cpu, rm(word)), field(word, 13, 3)) << amount);
}

static enum step add_shifted(struct cpu *cpu, uint32_t word)
{
    unsigned amount = field(word, 10, 6);
    enum shift shift = field(word, 22, 2);
    if (shift == SHIFT_ROTATE || amount >= width_of(word))
        return cpu_refuse(cpu);
    uint64_t right = shifted(cpu_get(cpu, rm(word)), shift, amount, width_of(word));
    return give(cpu, word, sum(cpu, word, cpu_get(cpu, rn(word)), right));
}

static inline uint64_t combine(struct cpu *cpu, uint32_t word, uint64_t right)
{
    uint64_t left = cpu_get(cpu, rn(word));
    switch (field(word, 29, 2)) {
    case 0:
        return left & right;
    case 1:
        return left | right;
    case 2:
        return left ^ right;
    default:
        // To add nothing clears C and V.
        cpu->registers.flags = flags_of_sum(word & 1U << 31, left & right, 0);
        return left & right;
    }
}

static enum step logic_shifted(struct cpu *cpu, uint32_t word)
{
    unsigned amount = field(word, 10, 6);
    if (amount >= width_of(word))
        return cpu_refuse(cpu);
    uint64_t right = cpu_get(cpu, rm(word));
    right = amount ? shifted(right, field(word, 22, 2), amount, width_of(word)) : right;
    return give(cpu, word, combine(cpu, word, bit(word, 21) ? ~right : right));
}

// The constant is a rotated run of ones in an element of 2 to 64 bits, repeated.
static enum step logic_immediate(struct cpu *cpu, uint32_t word)
{
    unsigned sizing = bit(word, 22) << 6 | (field(word, 10, 6) ^ 63);
    unsigned element = 1U << (31 - __builtin_clz(sizing | 1));
    unsigned run = (field(word, 10, 6) & (element - 1)) + 1;
    if (run == element || element > width_of(word))
        return cpu_refuse(cpu);
    uint64_t constant =
        shifted(ones(run), SHIFT_ROTATE, field(word, 16, 6) & (element - 1), element) &
        ones(element);
    for (; element < 64; element *= 2)
        constant |= constant << element;
    uint64_t result = combine(cpu, word, constant);
    return field(word, 29, 2) == 3 ? give(cpu, word, result) : give_or_set_stack(cpu, word, result);
}

static enum step move_wide(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 29, 2), place = field(word, 21, 2) * 16;
    uint64_t part = (uint64_t)field(word, 5, 16) << place;
    if (operation == 1 || place >= width_of(word))
        return cpu_refuse(cpu);
    uint64_t kept = operation == 3 ? cpu_get(cpu, rd(word)) & ~(ones(16) << place) : 0;
    return give(cpu, word, operation ? kept | part : ~part);
}

static enum step take_address(struct cpu *cpu, uint32_t word)
{
    uint64_t distance = signed_field(word, 5, 19) << 2 | field(word, 29, 2);
    cpu_set(cpu, rd(word),
            bit(word, 31) ? (cpu->ip.v & ~ones(12)) + (distance << 12) : cpu->ip.v + distance);
    return STEP_NEXT;
}

static enum step move_bit_field(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 29, 2), width = width_of(word);
    unsigned rotation = field(word, 16, 6), top = field(word, 10, 6);
    if (operation == 3 || bit(word, 22) != is_wide(word) || (rotation | top) >= width)
        return cpu_refuse(cpu);
    // The field either moves down to the bottom, or up from it.
    unsigned from = top >= rotation ? rotation : 0, to = top >= rotation ? 0 : width - rotation;
    unsigned length = top - from + 1;
    uint64_t value = cpu_get(cpu, rn(word)) >> from & ones(length);
    uint64_t kept = operation == 1 ? cpu_get(cpu, rd(word)) & ~(ones(length) << to) : 0;
    return give(cpu, word, kept | (operation ? value : sign_extend(value, length)) << to);
}

static enum step extract(struct cpu *cpu, uint32_t word)
{
    unsigned low = field(word, 10, 6), width = width_of(word);
    if (field(word, 29, 2) || bit(word, 22) != is_wide(word) || bit(word, 21) || low >= width)
        return cpu_refuse(cpu);
    return give(cpu, word,
                narrowed(word, cpu_get(cpu, rm(word))) >> low |
                    (low ? cpu_get(cpu, rn(word)) << (width - low) : 0));
}

static enum step use_carry(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 10, 6);
    bool moves_flags = operation % 32 == 1 || operation % 16 == 2;
    return !operation || moves_flags ? stubs_run(cpu, word) : cpu_refuse(cpu);
}

static enum step compare_if(struct cpu *cpu, uint32_t word)
{
    if (!bit(word, 29) || bit(word, 10) || bit(word, 4))
        return cpu_refuse(cpu);
    uint64_t right = bit(word, 11) ? rm(word) : cpu_get(cpu, rm(word));
    cpu->registers.flags = cpu_holds(cpu, field(word, 12, 4))
                               ? flags_of_sum(word, cpu_get(cpu, rn(word)), right)
                               : (uint64_t)field(word, 0, 4) << FLAGS_SHIFT;
    return STEP_NEXT;
}

static enum step select_if(struct cpu *cpu, uint32_t word)
{
    if (bit(word, 29) || bit(word, 11))
        return cpu_refuse(cpu);
    uint64_t other = cpu_get(cpu, rm(word));
    other = (bit(word, 30) ? ~other : other) + bit(word, 10);
    return give(cpu, word, cpu_holds(cpu, field(word, 12, 4)) ? cpu_get(cpu, rn(word)) : other);
}

static uint64_t quotient(uint32_t word, uint64_t left, uint64_t right)
{
    if (!narrowed(word, right))
        return 0;
    if (!bit(word, 10))
        return narrowed(word, left) / narrowed(word, right);
    int64_t divisor = (int64_t)sign_extend(right, width_of(word));
    return divisor == -1 ? -left : (uint64_t)((int64_t)sign_extend(left, width_of(word)) / divisor);
}

static enum step use_two_sources(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 10, 6), width = width_of(word);
    uint64_t left = cpu_get(cpu, rn(word)), right = cpu_get(cpu, rm(word));
    if (operation / 2 == 1)
        return give(cpu, word, quotient(word, left, right));
    if (operation / 4 == 2)
        return give(cpu, word, shifted(left, operation % 4, right % width, width));
    bool is_irg_or_pacga = operation == 4 || operation == 12;
    if (is_irg_or_pacga)
        return cpu_end(cpu, END_UNPREDICTABLE);
    // Checksums, and minimum and maximum.
    return operation >= 16 && operation < 28 ? stubs_run(cpu, word) : cpu_refuse(cpu);
}

static enum step authenticate(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 10, 6);
    if (!is_wide(word) || !cpu->signature_bits || operation > 17 ||
        (operation >= 8 && rn(word) != SP_OR_ZERO))
        return cpu_refuse(cpu);
    if (operation & 4 || operation >= 16)
        return cpu_strip_register(cpu, rd(word));
    uint64_t pointer = cpu_get(cpu, rd(word));
    // Other signed pointers are compared and hashed.
    bool signs_return_address = rd(word) == LINK_REGISTER && !(operation & 2);
    return signs_return_address ? give(cpu, word, cpu_sign(cpu, pointer))
                                : cpu_end(cpu, END_UNPREDICTABLE);
}

static enum step use_one_source(struct cpu *cpu, uint32_t word)
{
    if (rm(word) == 1)
        return authenticate(cpu, word);
    // Reversing and counting bits.
    return !rm(word) && field(word, 10, 6) <= 8 ? stubs_run(cpu, word) : cpu_refuse(cpu);
}

static enum step multiply(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 21, 3);
    bool is_signed = operation < 4, subtracts = bit(word, 15), is_high = operation % 4 == 2;
    if ((operation && (!is_wide(word) || operation % 4 == 0)) || operation % 4 == 3 ||
        (is_high && (subtracts || ra(word) != SP_OR_ZERO)))
        return cpu_refuse(cpu);
    uint64_t left = cpu_get(cpu, rn(word)), right = cpu_get(cpu, rm(word));
    if (is_high)
        return give(cpu, word,
                    is_signed ? (uint64_t)((__int128)(int64_t)left * (int64_t)right >> 64)
                              : (uint64_t)((unsigned __int128)left * right >> 64));
    if (operation) {
        left = is_signed ? sign_extend(left, 32) : (uint32_t)left;
        right = is_signed ? sign_extend(right, 32) : (uint32_t)right;
    }
    uint64_t addend = cpu_get(cpu, ra(word));
    return give(cpu, word, subtracts ? addend - left * right : addend + left * right);
}

const struct encoding INTEGER_ENCODINGS[] = {
    {0x1f000000, 0x10000000, take_address},    {0x1f800000, 0x11000000, add_immediate},
    {0x1f800000, 0x12000000, logic_immediate}, {0x1f800000, 0x12800000, move_wide},
    {0x1f800000, 0x13000000, move_bit_field},  {0x1f800000, 0x13800000, extract},
    {0x1f000000, 0x0a000000, logic_shifted},   {0x1f200000, 0x0b000000, add_shifted},
    {0x1f200000, 0x0b200000, add_extended},    {0x1fe00000, 0x1a000000, use_carry},
    {0x1fe00000, 0x1a400000, compare_if},      {0x1fe00000, 0x1a800000, select_if},
    {0x7fe00000, 0x1ac00000, use_two_sources}, {0x7fe00000, 0x5ac00000, use_one_source},
    {0x7f000000, 0x1b000000, multiply},        {0},
};
