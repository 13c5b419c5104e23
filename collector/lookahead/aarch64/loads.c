// Loads and stores of one or two registers.
#include "collector/lookahead/aarch64/access.h"

#include <sys/auxv.h>

// How a register goes to or from memory.
struct transfer {
    enum {
        TRANSFER_UNDEFINED,
        TRANSFER_PREFETCH,
        TRANSFER_STORE,
        TRANSFER_LOAD,
        TRANSFER_LOAD_SIGNED,
        TRANSFER_LOAD_SIGNED_TO_32,
    } kind;
    unsigned scale; // the logarithm of its size
    bool is_vector;
};

enum {
    INDEX_AFTER = 1 // the mode in which the offset only updates the base; every odd mode does that
};

static inline struct transfer single_transfer(uint32_t word)
{
    unsigned size = field(word, 30, 2), operation = field(word, 22, 2);
    struct transfer transfer = {TRANSFER_STORE + operation, size, bit(word, 26)};
    if (operation < 2)
        return transfer;
    if (transfer.is_vector)
        return (struct transfer){size ? TRANSFER_UNDEFINED : TRANSFER_STORE + operation % 2, 4,
                                 true};
    if (operation == 2 && size == 3)
        transfer.kind = TRANSFER_PREFETCH;
    else if (operation == 3 && size >= 2)
        transfer.kind = TRANSFER_UNDEFINED;
    return transfer;
}

static inline void set_loaded(struct cpu *cpu, struct transfer transfer, unsigned number,
                              uint64_t value)
{
    if (transfer.kind >= TRANSFER_LOAD_SIGNED)
        value = sign_extend(value, 8U << transfer.scale);
    cpu_set(cpu, number, transfer.kind == TRANSFER_LOAD_SIGNED_TO_32 ? (uint32_t)value : value);
}

__attribute__((noinline)) static bool move_vector(struct cpu *cpu, bool stores, size_t size,
                                                  unsigned number, uint64_t address)
{
    uint8_t bytes[NEON_BYTES];
    if (stores)
        return cpu_write(cpu, address, cpu_vector(cpu, number), size);
    if (!cpu_read(cpu, address, bytes, size))
        return false;
    cpu_set_vector(cpu, number, bytes, size);
    return true;
}

__attribute__((always_inline)) static inline bool move(struct cpu *cpu, struct transfer transfer,
                                                       unsigned number, uint64_t address)
{
    if (transfer.kind < TRANSFER_STORE) {
        cpu->end = END_UNSUPPORTED;
        return transfer.kind == TRANSFER_PREFETCH;
    }
    if (transfer.is_vector)
        return move_vector(cpu, transfer.kind == TRANSFER_STORE, (size_t)1 << transfer.scale,
                           number, address);
    size_t size = (size_t)1 << transfer.scale % 4;
    if (transfer.kind == TRANSFER_STORE)
        return cpu_write(cpu, address, &(uint64_t){cpu_get(cpu, number)}, size);
    uint64_t value = 0;
    if (!cpu_read(cpu, address, &value, size))
        return false;
    set_loaded(cpu, transfer, number, value);
    return true;
}

// CPUs differ in what they make of a base that is both updated and moved.
static inline bool clashes(uint32_t word, struct transfer transfer, unsigned number)
{
    return !transfer.is_vector && number == rn(word) && number != SP_OR_ZERO;
}

__attribute__((always_inline)) static inline enum step
move_at(struct cpu *cpu, uint32_t word, struct transfer transfer, uint64_t offset)
{
    uint64_t base;
    return cpu_base(cpu, word, &base) && move(cpu, transfer, rd(word), base + offset) ? STEP_NEXT
                                                                                      : STEP_END;
}

static enum step move_scaled(struct cpu *cpu, uint32_t word)
{
    struct transfer transfer = single_transfer(word);
    return move_at(cpu, word, transfer, (uint64_t)field(word, 10, 12) << transfer.scale);
}

// The commonest of all, which gain from being compiled with their kind and size known.
#define COMMON_MOVE(name, kind, scale)                                                             \
    static enum step name(struct cpu *cpu, uint32_t word)                                          \
    {                                                                                              \
        return move_at(cpu, word, (struct transfer){kind, scale, false},                           \
                       (uint64_t)field(word, 10, 12) << (scale));                                  \
    }

COMMON_MOVE(load_64, TRANSFER_LOAD, 3)
COMMON_MOVE(store_64, TRANSFER_STORE, 3)
COMMON_MOVE(load_32, TRANSFER_LOAD, 2)
COMMON_MOVE(store_32, TRANSFER_STORE, 2)
COMMON_MOVE(load_8, TRANSFER_LOAD, 0)

static enum step move_unscaled(struct cpu *cpu, uint32_t word)
{
    struct transfer transfer = single_transfer(word);
    uint64_t offset = signed_field(word, 12, 9), base;
    unsigned mode = field(word, 10, 2);
    bool is_unprivileged = mode == 2, updates = mode % 2;
    if ((mode && transfer.kind == TRANSFER_PREFETCH) || (is_unprivileged && transfer.is_vector) ||
        (updates && clashes(word, transfer, rd(word))))
        return cpu_refuse(cpu);
    if (!cpu_base(cpu, word, &base) ||
        !move(cpu, transfer, rd(word), mode == INDEX_AFTER ? base : base + offset))
        return STEP_END;
    if (updates)
        cpu->registers.general[rn(word)] = base + offset;
    return STEP_NEXT;
}

static enum step move_indexed(struct cpu *cpu, uint32_t word)
{
    if (field(word, 10, 2) == 0)
        return run_atomic_operation(cpu, word);
    if (field(word, 10, 2) != 2 || !bit(word, 14))
        return cpu_refuse(cpu);
    struct transfer transfer = single_transfer(word);
    uint64_t index = extended(cpu_get(cpu, rm(word)), field(word, 13, 3));
    return move_at(cpu, word, transfer, bit(word, 12) ? index << transfer.scale : index);
}

// LDAPUR and STLUR.
static enum step move_ordered(struct cpu *cpu, uint32_t word)
{
    struct transfer transfer = single_transfer(word);
    uint64_t offset = signed_field(word, 12, 9);
    if (field(word, 10, 2) || transfer.kind == TRANSFER_PREFETCH || !(cpu->features & HWCAP_ILRCPC))
        return cpu_refuse(cpu);
    if ((cpu->registers.general[rn(word)] + offset) % (1U << transfer.scale))
        return cpu_end(cpu, END_FAULT);
    return move_at(cpu, word, transfer, offset);
}

static enum step load_literal(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 30, 2);
    struct transfer transfer = {TRANSFER_LOAD, 2 + operation, bit(word, 26)};
    if (operation == 3)
        transfer.kind = transfer.is_vector ? TRANSFER_UNDEFINED : TRANSFER_PREFETCH;
    else if (operation == 2 && !transfer.is_vector)
        transfer = (struct transfer){TRANSFER_LOAD_SIGNED, 2, false};
    uint64_t address = cpu->ip.v + signed_field(word, 5, 19) * INSTRUCTION_BYTES;
    return move(cpu, transfer, rd(word), address) ? STEP_NEXT : STEP_END;
}

__attribute__((always_inline)) static inline enum step move_pair_as(struct cpu *cpu, uint32_t word,
                                                                    struct transfer transfer)
{
    unsigned mode = field(word, 23, 2), first = rd(word), second = ra(word);
    bool updates = mode % 2;
    if ((transfer.kind != TRANSFER_STORE && first == second) ||
        (updates && (clashes(word, transfer, first) || clashes(word, transfer, second))))
        return cpu_refuse(cpu);
    uint64_t offset = signed_field(word, 15, 7) << transfer.scale, base;
    if (!cpu_base(cpu, word, &base))
        return STEP_END;
    uint64_t address = mode == INDEX_AFTER ? base : base + offset;
    if (!move(cpu, transfer, first, address) ||
        !move(cpu, transfer, second, address + (1U << transfer.scale)))
        return STEP_END;
    if (updates)
        cpu->registers.general[rn(word)] = base + offset;
    return STEP_NEXT;
}

static enum step load_pair_64(struct cpu *cpu, uint32_t word)
{
    return move_pair_as(cpu, word, (struct transfer){TRANSFER_LOAD, 3, false});
}

static enum step store_pair_64(struct cpu *cpu, uint32_t word)
{
    return move_pair_as(cpu, word, (struct transfer){TRANSFER_STORE, 3, false});
}

static enum step move_pair(struct cpu *cpu, uint32_t word)
{
    unsigned operation = field(word, 30, 2);
    struct transfer transfer = {TRANSFER_STORE + bit(word, 22), 2 + operation, bit(word, 26)};
    if (operation == 1 && !transfer.is_vector && bit(word, 22) && field(word, 23, 2))
        transfer = (struct transfer){TRANSFER_LOAD_SIGNED, 2, false};
    else if (operation == 3 || (operation && !transfer.is_vector))
        return cpu_refuse(cpu);
    return move_pair_as(cpu, word, transfer);
}

const struct encoding LOAD_ENCODINGS[] = {
    {0xffc00000, 0xf9400000, load_64},       {0xffc00000, 0xf9000000, store_64},
    {0xffc00000, 0xb9400000, load_32},       {0xffc00000, 0xb9000000, store_32},
    {0xffc00000, 0x39400000, load_8},        {0x3b000000, 0x39000000, move_scaled},
    {0x3b200000, 0x38000000, move_unscaled}, {0x3b200000, 0x38200000, move_indexed},
    {0x3f200000, 0x19000000, move_ordered},  {0x3b000000, 0x18000000, load_literal},
    {0xfe400000, 0xa8400000, load_pair_64},  {0xfe400000, 0xa8000000, store_pair_64},
    {0x3a000000, 0x28000000, move_pair},     {0},
};
