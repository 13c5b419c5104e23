// Exclusive, ordered and atomic accesses. No other thread runs on our copy of memory, so each is a
// plain one.
#include "collector/lookahead/aarch64/access.h"

#include <sys/auxv.h>

// One or two registers, as memory holds them.
struct datum {
    uint8_t bytes[16];
};

static struct datum datum_of(const struct cpu *cpu, unsigned first, unsigned second, size_t size)
{
    struct datum datum = {0};
    memcpy(datum.bytes, &(uint64_t){cpu_get(cpu, first)}, size);
    memcpy(datum.bytes + size, &(uint64_t){cpu_get(cpu, second)}, size);
    return datum;
}

static void set_from(struct cpu *cpu, unsigned number, const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    cpu_set(cpu, number, value);
}

static bool aligned_base(struct cpu *cpu, uint32_t word, size_t size, uint64_t *address)
{
    cpu->end = END_FAULT;
    return cpu_base(cpu, word, address) && *address % size == 0;
}

// In these, `size` is that of one register, and `count` is 1 or 2.
static enum step load(struct cpu *cpu, uint32_t word, size_t size, size_t count)
{
    uint64_t address;
    struct datum datum;
    if (!aligned_base(cpu, word, size * count, &address) ||
        !cpu_read(cpu, address, datum.bytes, size * count))
        return STEP_END;
    set_from(cpu, rd(word), datum.bytes, size);
    if (count == 2)
        set_from(cpu, ra(word), datum.bytes + size, size);
    return STEP_NEXT;
}

static enum step store(struct cpu *cpu, uint32_t word, size_t size, size_t count)
{
    uint64_t address;
    struct datum datum = datum_of(cpu, rd(word), ra(word), size);
    return aligned_base(cpu, word, size * count, &address) &&
                   cpu_write(cpu, address, datum.bytes, size * count)
               ? STEP_NEXT
               : STEP_END;
}

static enum step load_exclusive(struct cpu *cpu, uint32_t word, size_t size, size_t count)
{
    if (rm(word) != SP_OR_ZERO || (count == 2 && rd(word) == ra(word)))
        return cpu_refuse(cpu);
    cpu->monitor.address = untagged(cpu->registers.general[rn(word)]);
    cpu->monitor.size = (uint32_t)(size * count);
    return load(cpu, word, size, count);
}

static enum step store_exclusive(struct cpu *cpu, uint32_t word, size_t size, size_t count)
{
    unsigned status = rm(word);
    uint64_t address;
    if (status == rd(word) || (count == 2 && status == ra(word)) ||
        (status == rn(word) && status != SP_OR_ZERO))
        return cpu_refuse(cpu);
    if (!aligned_base(cpu, word, size * count, &address))
        return STEP_END;
    bool succeeds = cpu->monitor.size;
    if (succeeds &&
        (cpu->monitor.address.v != untagged(address).v || cpu->monitor.size != size * count))
        return cpu_end(cpu, END_UNPREDICTABLE);
    if (succeeds && store(cpu, word, size, count) == STEP_END)
        return STEP_END;
    // A CPU may check its right to write even if the store fails.
    struct datum found;
    if (!succeeds && !(cpu_read(cpu, address, found.bytes, size * count) &&
                       cpu_write(cpu, address, found.bytes, size * count)))
        return STEP_END;
    cpu->monitor.size = 0;
    cpu_set(cpu, status, !succeeds);
    return STEP_NEXT;
}

static enum step compare_and_swap(struct cpu *cpu, uint32_t word, size_t size, size_t count)
{
    if (!(cpu->features & HWCAP_ATOMICS) || ra(word) != SP_OR_ZERO || rm(word) % count ||
        rd(word) % count)
        return cpu_refuse(cpu);
    struct datum expected = datum_of(cpu, rm(word), rm(word) | 1, size),
                 wanted = datum_of(cpu, rd(word), rd(word) | 1, size), found;
    uint64_t address;
    if (!aligned_base(cpu, word, size * count, &address) ||
        !cpu_read(cpu, address, found.bytes, size * count))
        return STEP_END;
    // It needs the right to write even if it fails.
    bool swaps = memcmp(found.bytes, expected.bytes, size * count) == 0;
    if (!cpu_write(cpu, address, swaps ? wanted.bytes : found.bytes, size * count))
        return STEP_END;
    for (unsigned i = 0; i < count; i++)
        set_from(cpu, rm(word) + i, found.bytes + i * size, size);
    return STEP_NEXT;
}

static enum step synchronise(struct cpu *cpu, uint32_t word)
{
    bool is_exclusive = !bit(word, 23), loads = bit(word, 22), is_double = bit(word, 21);
    size_t size = (size_t)1 << field(word, 30, 2);
    if (is_double && !is_exclusive)
        return compare_and_swap(cpu, word, size, 1);
    if (is_double && size < 4)
        return compare_and_swap(cpu, word, size * 4, 2);
    if (!is_double && ra(word) != SP_OR_ZERO)
        return cpu_refuse(cpu);
    if (is_exclusive)
        return (loads ? load_exclusive : store_exclusive)(cpu, word, size, 1 + is_double);
    if (rm(word) != SP_OR_ZERO || !bit(word, 15))
        return cpu_refuse(cpu);
    return (loads ? load : store)(cpu, word, size, 1);
}

enum operation {
    ADD,
    CLEAR,
    EXCLUSIVE_OR,
    SET,
    SIGNED_MAXIMUM,
    SIGNED_MINIMUM,
    MAXIMUM,
    MINIMUM,
    SWAP,
    LOAD_ACQUIRE = 12,
};

static uint64_t operate(enum operation operation, uint64_t found, uint64_t given, unsigned width)
{
    // At the top of the word, values of any width compare as they should.
    uint64_t left = found << (64 - width), right = given << (64 - width);
    switch (operation) {
    case ADD:
        return found + given;
    case CLEAR:
        return found & ~given;
    case EXCLUSIVE_OR:
        return found ^ given;
    case SET:
        return found | given;
    case SIGNED_MAXIMUM:
    case SIGNED_MINIMUM:
        return ((int64_t)left > (int64_t)right) == (operation == SIGNED_MAXIMUM) ? found : given;
    case MAXIMUM:
    case MINIMUM:
        return (left > right) == (operation == MAXIMUM) ? found : given;
    default:
        return given;
    }
}

enum step run_atomic_operation(struct cpu *cpu, uint32_t word)
{
    size_t size = (size_t)1 << field(word, 30, 2);
    enum operation operation = field(word, 12, 4);
    if (bit(word, 26))
        return cpu_refuse(cpu);
    if (operation == LOAD_ACQUIRE && field(word, 22, 2) == 2 && rm(word) == SP_OR_ZERO &&
        cpu->features & HWCAP_LRCPC)
        return load(cpu, word, size, 1);
    if (operation > SWAP || !(cpu->features & HWCAP_ATOMICS))
        return cpu_refuse(cpu);
    uint64_t address, found = 0;
    if (!aligned_base(cpu, word, size, &address) || !cpu_read(cpu, address, &found, size))
        return STEP_END;
    uint64_t result = operate(operation, found, cpu_get(cpu, rm(word)), (unsigned)size * 8);
    if (!cpu_write(cpu, address, &result, size))
        return STEP_END;
    cpu_set(cpu, rd(word), found);
    return STEP_NEXT;
}

const struct encoding ATOMIC_ENCODINGS[] = {
    {0x3f000000, 0x08000000, synchronise},
    {0},
};
