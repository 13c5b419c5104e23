#include "collector/lookahead/x86_64/xsave.h"

#include <cpuid.h>
#include <string.h>

enum {
    MXCSR_OFFSET = 24,
    HEADER_OFFSET = 512,
    EXTENDED_OFFSET = 576,
    COMPONENTS = 8,
    SSE = 1 << 1,
    MODELLED = 0xee, // the bounds registers are let through, as no allowed instruction uses them
};
#define COMPACT_FORM (UINT64_C(1) << 63)

struct header {
    uint64_t present, form;
};

// Each is `pieces` runs of `piece_bytes`, which lie a vector apart in struct registers.
static struct component {
    size_t place, pieces, piece_bytes;
    unsigned standard_offset, size;
} components[COMPONENTS] = {
    [1] = {offsetof(struct registers, vectors), 16, 16, 160, 256},
    [2] = {offsetof(struct registers, vectors) + 16, 16, 16, 0, 0},
    [5] = {offsetof(struct registers, masks), 1, 64, 0, 0},
    [6] = {offsetof(struct registers, vectors) + 32, 16, 32, 0, 0},
    [7] = {offsetof(struct registers, vectors[16]), 16, 64, 0, 0},
};

static uint64_t enabled = SSE; // XCR0

void xsave_init(void)
{
    unsigned low, high, features, unused;
    if (!__get_cpuid(1, &unused, &unused, &features, &unused) || !(features & bit_OSXSAVE))
        return;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    enabled = (uint64_t)high << 32 | low;
    for (unsigned i = 2; i < COMPONENTS; i++) {
        struct component *component = &components[i];
        __get_cpuid_count(0xd, i, &component->size, &component->standard_offset, &unused, &unused);
    }
}

static size_t offset_in(uint64_t form, unsigned number)
{
    if (number == 1 || !(form & COMPACT_FORM))
        return components[number].standard_offset;
    size_t offset = EXTENDED_OFFSET;
    for (unsigned i = 2; i < number; i++)
        offset += form >> i & 1 ? components[i].size : 0;
    return offset;
}

// With no `bytes`, gives the component its initial value.
static void unpack(struct registers *registers, unsigned number, const uint8_t *bytes)
{
    static const uint8_t zeros[16 * VECTOR_BYTES];
    const struct component *component = &components[number];
    for (size_t i = 0; i < component->pieces; i++)
        memcpy((uint8_t *)registers + component->place + i * VECTOR_BYTES,
               (bytes ?: zeros) + i * component->piece_bytes, component->piece_bytes);
}

void xsave_load_vectors(struct registers *registers, const uint8_t area[XSAVE_BYTES])
{
    // Without XSAVE, the kernel gives the SSE registers and no header.
    unsigned present = (area[HEADER_OFFSET] & (unsigned)enabled) | SSE;
    for (unsigned i = 1; i < COMPONENTS; i++) {
        size_t offset = components[i].standard_offset;
        bool has = (present >> i & 1) && offset + components[i].size <= XSAVE_BYTES;
        unpack(registers, i, has ? area + offset : NULL);
    }
}

static run_addr plus(run_addr address, size_t offset)
{
    return (run_addr){address.v + offset};
}

static bool save(struct cpu *cpu, uint64_t wanted, bool compact, run_addr area)
{
    struct header header = {0, compact ? wanted | COMPACT_FORM : 0};
    if (!compact && !memory_read(cpu->memory, plus(area, HEADER_OFFSET), &header.present, 8))
        return false;
    header.present = (header.present & ~wanted) | (wanted & ~UINT64_C(8));
    for (unsigned number = 1; number < COMPONENTS; number++) {
        const struct component *component = &components[number];
        run_addr start = plus(area, offset_in(header.form, number));
        for (size_t i = 0; (wanted >> number & 1) && i < component->pieces; i++) {
            if (!memory_write(cpu->memory, plus(start, i * component->piece_bytes),
                              (uint8_t *)&cpu->registers + component->place + i * VECTOR_BYTES,
                              component->piece_bytes))
                return false;
        }
    }
    uint32_t mxcsr = __builtin_ia32_stmxcsr();
    return memory_write(cpu->memory, plus(area, MXCSR_OFFSET), &mxcsr, sizeof mxcsr) &&
           memory_write(cpu->memory, plus(area, HEADER_OFFSET), &header, compact ? 16 : 8);
}

static bool restore(struct cpu *cpu, uint64_t wanted, run_addr area)
{
    struct header header;
    uint32_t mxcsr;
    if (!memory_read(cpu->memory, plus(area, HEADER_OFFSET), &header, sizeof header) ||
        !memory_read(cpu->memory, plus(area, MXCSR_OFFSET), &mxcsr, sizeof mxcsr))
        return false;
    if ((header.form & COMPACT_FORM) && !(header.present & SSE))
        mxcsr = MXCSR_DEFAULT;
    cpu->memory->failure = END_FAULT;
    if (mxcsr >> 16 || (header.form && !(header.form & COMPACT_FORM)) ||
        ((header.present | (header.form & ~COMPACT_FORM)) & ~enabled))
        return false;
    __builtin_ia32_ldmxcsr(mxcsr);
    for (unsigned number = 1; number < COMPONENTS; number++) {
        uint8_t bytes[16 * VECTOR_BYTES];
        const struct component *component = &components[number];
        bool present = (wanted & header.present) >> number & 1;
        if (present && !memory_read(cpu->memory, plus(area, offset_in(header.form, number)), bytes,
                                    component->pieces * component->piece_bytes))
            return false;
        if (wanted >> number & 1)
            unpack(&cpu->registers, number, present ? bytes : NULL);
    }
    return true;
}

bool xsave_run(struct cpu *cpu, enum xsave_action action, run_addr address)
{
    const uint64_t *general = cpu->registers.general;
    uint64_t wanted = (general[RDX] << 32 | (uint32_t)general[RAX]) & enabled;
    cpu->end = address.v % 64 ? END_FAULT : END_UNSUPPORTED;
    if (address.v % 64 || (wanted & ~(uint64_t)MODELLED) || !(wanted & SSE))
        return false;
    bool done = action == XSAVE_RESTORE ? restore(cpu, wanted, address)
                                        : save(cpu, wanted, action == XSAVE_COMPACT, address);
    cpu->end = cpu->memory->failure;
    return done;
}
