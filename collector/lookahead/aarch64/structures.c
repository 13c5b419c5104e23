// NEON's loads and stores of structures: LD1 to LD4 and ST1 to ST4.
#include "collector/lookahead/aarch64/access.h"

enum {
    MOST_REGISTERS = 4
};

// Memory holds `lanes` elements for each register, interleaved or one register after another.
struct shape {
    unsigned registers, element, first_lane, lanes;
    bool is_interleaved;
    unsigned kept;   // the bytes of each register that a load does not clear
    bool replicates; // a load fills those with its one lane
};

static inline bool loads(uint32_t word)
{
    return bit(word, 22);
}

static size_t place_of(struct shape shape, size_t number, size_t lane)
{
    return shape.element *
           (shape.is_interleaved ? lane * shape.registers + number : number * shape.lanes + lane);
}

static void exchange(struct cpu *cpu, uint32_t word, struct shape shape, uint8_t *bytes)
{
    for (unsigned i = 0; i < shape.registers; i++) {
        uint8_t *vector = cpu_vector(cpu, rd(word) + i);
        size_t lanes = shape.replicates ? shape.kept / shape.element : shape.lanes;
        for (size_t lane = 0; lane < lanes; lane++) {
            uint8_t *ours = vector + (shape.first_lane + lane) * shape.element;
            uint8_t *theirs = bytes + place_of(shape, i, shape.replicates ? 0 : lane);
            copy_sized(loads(word) ? ours : theirs, loads(word) ? theirs : ours, shape.element);
        }
        if (loads(word))
            cpu_set_vector(cpu, rd(word) + i, vector, shape.kept);
    }
}

static enum step move_shape(struct cpu *cpu, uint32_t word, struct shape shape)
{
    bool updates = bit(word, 23);
    uint8_t bytes[MOST_REGISTERS * NEON_BYTES];
    size_t size = (size_t)shape.registers * shape.lanes * shape.element;
    uint64_t base;
    if (!updates && rm(word))
        return cpu_refuse(cpu);
    if (!cpu_base(cpu, word, &base) || (loads(word) && !cpu_read(cpu, base, bytes, size)))
        return STEP_END;
    exchange(cpu, word, shape, bytes);
    if (!loads(word) && !cpu_write(cpu, base, bytes, size))
        return STEP_END;
    if (updates)
        cpu->registers.general[rn(word)] += rm(word) == SP_OR_ZERO ? size : cpu_get(cpu, rm(word));
    return STEP_NEXT;
}

static enum step move_multiple(struct cpu *cpu, uint32_t word)
{
    static const uint8_t registers[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3,
                                          [7] = 1, [8] = 2, [10] = 2};
    unsigned operation = field(word, 12, 4), size = bit(word, 30) ? NEON_BYTES : NEON_BYTES / 2;
    bool is_interleaved = operation % 4 == 0;
    unsigned element = is_interleaved ? 1U << field(word, 10, 2) : size;
    if (!registers[operation] || (is_interleaved && element == size))
        return cpu_refuse(cpu);
    return move_shape(cpu, word,
                      (struct shape){registers[operation], element, 0, size / element,
                                     is_interleaved, .kept = size});
}

static enum step move_single(struct cpu *cpu, uint32_t word)
{
    unsigned scale = field(word, 14, 2), offset = bit(word, 30) << 3 | field(word, 10, 3);
    struct shape shape = {(bit(word, 13) << 1 | bit(word, 21)) + 1U, .lanes = 1,
                          .kept = NEON_BYTES};
    if (scale == 3) {
        shape.element = 1U << field(word, 10, 2);
        shape.kept = bit(word, 30) ? NEON_BYTES : NEON_BYTES / 2;
        shape.replicates = true;
        return loads(word) && !bit(word, 12) ? move_shape(cpu, word, shape) : cpu_refuse(cpu);
    }
    // The field is the lane's offset in bytes, but for a bit that tells doublewords from words.
    if (scale == 2 && offset % 2)
        scale = 3, offset--;
    shape.element = 1U << scale;
    shape.first_lane = offset >> scale;
    return offset % shape.element ? cpu_refuse(cpu) : move_shape(cpu, word, shape);
}

const struct encoding STRUCTURE_ENCODINGS[] = {
    {0xbf200000, 0x0c000000, move_multiple},
    {0xbf000000, 0x0d000000, move_single},
    {0},
};
