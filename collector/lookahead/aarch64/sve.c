// SVE. What only computes goes to a stub, and contiguous loads and stores are modelled here.
#include "collector/lookahead/aarch64/access.h"
#include "collector/lookahead/aarch64/stubs.h"

enum {
    MOST_REGISTERS = 4
};

// Sizes are in bytes.
struct elements {
    size_t in_memory, in_register;
    bool is_signed;
    unsigned registers; // whose elements memory interleaves
};

static inline bool matches(uint32_t word, uint32_t mask, uint32_t value)
{
    return (word & mask) == value;
}

static uint8_t *predicate(struct cpu *cpu, unsigned number)
{
    return cpu->registers.predicates + (size_t)number * cpu->vector_bytes / 8;
}

// Whether the governing predicate selects the element at that offset in a register.
static inline bool is_active(struct cpu *cpu, uint32_t word, size_t offset)
{
    return predicate(cpu, field(word, 10, 3))[offset / 8] >> offset % 8 & 1;
}

// In a stub it would govern the stub's own next instruction.
static enum step move_prefix(struct cpu *cpu, uint32_t word, bool is_predicated)
{
    uint8_t *to = cpu_vector(cpu, rd(word));
    const uint8_t *from = cpu_vector(cpu, rn(word));
    size_t element = (size_t)1 << field(word, 22, 2);
    for (size_t at = 0; at < cpu->vector_bytes; at++) {
        if (!is_predicated || is_active(cpu, word, at & -element))
            to[at] = from[at];
        else if (!bit(word, 16))
            to[at] = 0;
    }
    return STEP_NEXT;
}

static enum step compute(struct cpu *cpu, uint32_t word)
{
    bool spreads_stack_pointer = rn(word) == SP_OR_ZERO && (matches(word, 0xff3ffc00, 0x05203800) ||
                                                            matches(word, 0xff3fe000, 0x0528a000));
    bool uses_streaming_length = matches(word, 0xff20f800, 0x04205800);
    // PSEL names a general register by two bits, and its neighbours came with SME too.
    bool is_from_sme = uses_streaming_length || matches(word, 0xff20c000, 0x25204000);
    if (!cpu->has_sve || spreads_stack_pointer || is_from_sme)
        return cpu_refuse(cpu);
    // FFR says where a load chose to give up, which is up to the CPU.
    if (matches(word, 0xff3ef800, 0x2518f000) || matches(word, 0xff38f000, 0x25289000))
        return cpu_end(cpu, END_UNPREDICTABLE);
    if (matches(word, 0xfffffc00, 0x0420bc00) || matches(word, 0xff3ee000, 0x04102000))
        return move_prefix(cpu, word, !bit(word, 21));
    // ADDVL and ADDPL, which may use the stack pointer.
    if (matches(word, 0xffa0f800, 0x04205000)) {
        uint64_t *x = cpu->registers.general, unit = cpu->vector_bytes / (bit(word, 22) ? 8 : 1);
        x[rd(word)] = x[rm(word)] + signed_field(word, 5, 6) * unit;
        return STEP_NEXT;
    }
    return stubs_run(cpu, word);
}

// From the four bits that Arm calls dtype.
static struct elements loaded_elements(unsigned type)
{
    unsigned high = type / 4, low = type % 4;
    if (low >= high)
        return (struct elements){(size_t)1 << high, (size_t)1 << low, false, 1};
    return (struct elements){(size_t)8 >> high, (size_t)8 >> low, true, 1};
}

static struct elements structure_elements(uint32_t word)
{
    size_t size = (size_t)1 << field(word, 23, 2);
    return (struct elements){size, size, false, field(word, 21, 2) + 1};
}

static bool read_element(struct cpu *cpu, struct elements elements, uint64_t address, uint8_t *to)
{
    uint64_t value = 0;
    if (!cpu_read(cpu, address, &value, elements.in_memory))
        return false;
    value = elements.is_signed ? sign_extend(value, (unsigned)elements.in_memory * 8) : value;
    copy_sized(to, &value, elements.in_register);
    return true;
}

// Fills the first `size` bytes of each register. Inactive elements become zero, and are not read.
static enum step load(struct cpu *cpu, uint32_t word, struct elements elements, uint64_t offset,
                      size_t size, size_t stride)
{
    uint8_t loaded[MOST_REGISTERS][LONGEST_VECTOR];
    uint64_t address;
    if (!cpu_base(cpu, word, &address))
        return STEP_END;
    address += offset;
    for (unsigned i = 0; i < elements.registers; i++)
        memset(loaded[i], 0, size);
    for (size_t at = 0; at < size; at += elements.in_register) {
        for (unsigned i = 0; i < elements.registers; i++, address += stride) {
            if (is_active(cpu, word, at) && !read_element(cpu, elements, address, loaded[i] + at))
                return STEP_END;
        }
    }
    for (unsigned i = 0; i < elements.registers; i++) {
        for (size_t at = 0; at < cpu->vector_bytes; at += size)
            memcpy(cpu_vector(cpu, rd(word) + i) + at, loaded[i], size);
    }
    return STEP_NEXT;
}

static enum step store(struct cpu *cpu, uint32_t word, struct elements elements, uint64_t offset)
{
    uint64_t address;
    if (!cpu_base(cpu, word, &address))
        return STEP_END;
    address += offset;
    for (size_t at = 0; at < cpu->vector_bytes; at += elements.in_register) {
        for (unsigned i = 0; i < elements.registers; i++, address += elements.in_memory) {
            if (is_active(cpu, word, at) &&
                !cpu_write(cpu, address, cpu_vector(cpu, rd(word) + i) + at, elements.in_memory))
                return STEP_END;
        }
    }
    return STEP_NEXT;
}

// An index register counts elements, and a constant counts what the whole instruction moves.
static bool find_offset(const struct cpu *cpu, uint32_t word, struct elements elements,
                        bool is_indexed, size_t size, uint64_t *offset)
{
    uint64_t count = size / elements.in_register * elements.registers;
    *offset = elements.in_memory *
              (is_indexed ? cpu_get(cpu, rm(word)) : signed_field(word, 16, 4) * count);
    return !is_indexed || rm(word) != SP_OR_ZERO;
}

static enum step load_contiguous(struct cpu *cpu, uint32_t word)
{
    unsigned form = field(word, 13, 3);
    bool is_indexed = form % 2 == 0, repeats_quadword = form < 2;
    if (!cpu->has_sve)
        return cpu_refuse(cpu);
    if (form == 3 || (form == 5 && bit(word, 20)))
        return cpu_end(cpu, END_UNPREDICTABLE); // it may give up at any element
    struct elements elements =
        form == 2 || form == 5 ? loaded_elements(field(word, 21, 4)) : structure_elements(word);
    size_t size = repeats_quadword ? NEON_BYTES : cpu->vector_bytes;
    uint64_t offset;
    if (form == 4 || (!is_indexed && bit(word, 20)) ||
        (repeats_quadword && elements.registers > 1) ||
        !find_offset(cpu, word, elements, is_indexed, size, &offset))
        return cpu_refuse(cpu);
    return load(cpu, word, elements, offset, size, elements.in_memory);
}

static bool moves_whole_register(uint32_t word)
{
    return matches(word, 0x01c0e000, 0x01804000) || matches(word, 0x01c0e010, 0x01800000);
}

// LDR and STR.
static enum step move_whole_register(struct cpu *cpu, uint32_t word, bool stores)
{
    bool is_vector = bit(word, 14);
    uint8_t *ours = is_vector ? cpu_vector(cpu, rd(word)) : predicate(cpu, rd(word));
    size_t size = cpu->vector_bytes / (is_vector ? 1 : 8);
    uint64_t address;
    if (!cpu_base(cpu, word, &address))
        return STEP_END;
    address += (signed_field(word, 16, 6) << 3 | field(word, 10, 3)) * size;
    return (stores ? cpu_write(cpu, address, ours, size) : cpu_read(cpu, address, ours, size))
               ? STEP_NEXT
               : STEP_END;
}

static enum step load_other(struct cpu *cpu, uint32_t word)
{
    if (cpu->has_sve && moves_whole_register(word))
        return move_whole_register(cpu, word, false);
    bool broadcasts = bit(word, 22) && bit(word, 15);
    if (!cpu->has_sve || !broadcasts)
        return cpu_refuse(cpu);
    struct elements elements = loaded_elements(field(word, 23, 2) << 2 | field(word, 13, 2));
    return load(cpu, word, elements, field(word, 16, 6) * elements.in_memory, cpu->vector_bytes, 0);
}

static enum step store_contiguous(struct cpu *cpu, uint32_t word)
{
    if (cpu->has_sve && moves_whole_register(word))
        return move_whole_register(cpu, word, true);
    unsigned form = field(word, 13, 3);
    bool is_indexed = form == 2 || form == 3;
    struct elements elements = structure_elements(word);
    if (form == 2 || (form == 7 && !bit(word, 20)))
        elements =
            (struct elements){elements.in_memory, (size_t)1 << field(word, 21, 2), .registers = 1};
    uint64_t offset;
    if (!cpu->has_sve || (!is_indexed && form != 7) || elements.in_register < elements.in_memory ||
        !find_offset(cpu, word, elements, is_indexed, cpu->vector_bytes, &offset))
        return cpu_refuse(cpu);
    return store(cpu, word, elements, offset);
}

const struct encoding SVE_ENCODINGS[] = {
    {0x9e000000, 0x04000000, compute},
    {0xfe000000, 0x84000000, load_other},
    {0xfe000000, 0xa4000000, load_contiguous},
    {0xfe000000, 0xe4000000, store_contiguous},
    {0},
};
