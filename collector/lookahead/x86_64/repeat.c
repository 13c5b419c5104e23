// The string instructions: movs, cmps, stos, lods and scas.
#include "collector/lookahead/window/effort.h"
#include "collector/lookahead/x86_64/interpret.h"

#include <string.h>

// Moves or stores as many elements as can go at once, and returns their number; 0 on failure.
static uint64_t write_elements(struct cpu *cpu, bool moves, size_t size, uint64_t wanted)
{
    const uint64_t *general = cpu->registers.general;
    uint8_t buffer[PAGE_BYTES];
    uint64_t count = wanted < sizeof buffer / size ? wanted : sizeof buffer / size;
    // An overlapping move reads what it has just written.
    uint64_t distance = general[RDI] - general[RSI];
    if (moves && distance && distance < count * size)
        count = distance / size ?: 1;
    if (moves && !memory_read(cpu->memory, (run_addr){general[RSI]}, buffer, count * size))
        return 0;
    if (!moves && (size == 1 || !general[RAX])) {
        memset(buffer, (uint8_t)general[RAX], count * size);
    } else if (!moves) {
        for (uint64_t i = 0; i < count; i++)
            memcpy(buffer + i * size, &general[RAX], size);
    }
    return memory_write(cpu->memory, (run_addr){general[RDI]}, buffer, count * size) ? count : 0;
}

// One element of cmps, scas or lods, as the instructions that it equals.
static bool read_element(struct cpu *cpu, unsigned opcode, enum width width)
{
    struct uop load = {(uint8_t)(OP_MOV_FROM + width), opcode == OPCODE_LODS ? RAX : TEMPORARY,
                       .base = RSI, .index = ZERO};
    struct uop compare = {(uint8_t)(OP_CMP_FROM + width), opcode == OPCODE_SCAS ? RAX : TEMPORARY,
                          .base = RDI, .index = ZERO};
    return (opcode == OPCODE_SCAS || interpret_one(cpu, &load)) &&
           (opcode == OPCODE_LODS || interpret_one(cpu, &compare));
}

bool repeat_string(struct cpu *cpu, const struct uop *uop)
{
    uint64_t *general = cpu->registers.general;
    unsigned opcode = uop->detail, prefix = uop->target;
    enum width width = (enum width)uop->scale;
    bool backwards = cpu->other_rflags & RFLAGS_DIRECTION;
    bool writes = opcode == OPCODE_MOVS || opcode == OPCODE_STOS;
    cpu->effort_left -= prefix ? EFFORT_PER_REPEAT : 0;
    for (uint64_t left = prefix ? general[RCX] : 1; left;) {
        uint64_t done = 1;
        if (writes)
            done = write_elements(cpu, opcode == OPCODE_MOVS, 1U << width, backwards ? 1 : left);
        else if (!read_element(cpu, opcode, width))
            return false;
        if (!done) {
            cpu->end = cpu->memory->failure;
            return false;
        }
        uint64_t step = backwards ? -(done << width) : done << width;
        general[RSI] += opcode == OPCODE_STOS || opcode == OPCODE_SCAS ? 0 : step;
        general[RDI] += opcode == OPCODE_LODS ? 0 : step;
        left -= done;
        if (prefix)
            general[RCX] = left;
        bool equal = cpu->registers.flags & PACKED_ZERO;
        if (!writes && opcode != OPCODE_LODS && equal != (prefix == PREFIX_REP))
            break;
        cpu->effort_left -= EFFORT_PER_ELEMENT + (int64_t)(done << width) / BYTES_PER_EFFORT;
        if (left && cpu->effort_left <= 0) {
            cpu->ip.v = general[CODE_PAGE] + (uint64_t)uop->displacement;
            cpu->end = END_LIMIT;
            return false;
        }
    }
    return true;
}
