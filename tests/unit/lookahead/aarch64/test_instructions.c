// Random instructions on random state, run by the engine and by the CPU. All registers and the data
// must then be the same.
#include "tests/support/check.h"
#include "tests/support/lookahead/foresight.h"
#include "tests/support/lookahead/machine.h"
#include "tests/support/lookahead/specimen.h"

#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define BREAKPOINT 0xd4200000U
#define READ_FPSR_TO_X27 0xd53b443bU

enum {
    START = SPECIMEN_CODE + PAGE_BYTES - 8,
    BUSY_DATA = SPECIMEN_DATA + PAGE_BYTES - 512, // where operands fall, across the end of a page
    BUSY_BYTES = 1024,
};

// The bits that are not `fixed` are random.
struct family {
    const char *name;
    uint32_t fixed, value;
    bool needs_sve;
};

static const struct family FAMILIES[] = {
    {"integer, immediate", 0x1c000000, 0x10000000, false},
    {"integer, register", 0x0e000000, 0x0a000000, false},
    {"carry", 0x1fe0fc00, 0x1a000000, false},
    {"conditional", 0x1f200800, 0x1a000000, false},
    {"two sources", 0x7fe08000, 0x1ac00000, false},
    {"one source", 0x7ffec000, 0x5ac00000, false},
    {"high product", 0xff60fc00, 0x9b407c00, false},
    {"extract", 0x7fa00000, 0x13800000, false},
    {"near branch", 0x1cfffe00, 0x14000000, false},
    {"near test", 0x7c07fe00, 0x34000000, false},
    {"branch to register", 0xfe9ff01f, 0xd61f0000, false},
    {"hint", 0xfffff81f, 0xd503201f, false},
    {"load or store", 0x0a000000, 0x08000000, false},
    {"scaled offset", 0x3b3fc000, 0x39000000, false},
    {"other offset", 0x3b000000, 0x38000000, false},
    {"pair", 0x3a380000, 0x28000000, false},
    {"literal", 0x3bfff000, 0x18000000, false},
    {"ordered offset", 0x3f200c00, 0x19000000, false},
    {"compare and swap", 0x3f207c00, 0x08207c00, false},
    {"exclusive or ordered", 0x3f1f0000, 0x081f0000, false},
    {"ordered", 0x3f3f7c00, 0x081f7c00, false},
    {"exclusive store", 0x3fe07c00, 0x08007c00, false},
    {"atomic", 0x3f200c00, 0x38200000, false},
    {"structure", 0xbe1f0000, 0x0c000000, false},
    {"structure, updating", 0xbe800000, 0x0c800000, false},
    {"float or NEON", 0x0e000000, 0x0e000000, false},
    {"NEON", 0x9e000000, 0x0e000000, false},
    {"float", 0x7e800000, 0x1e000000, false},
    {"conversion", 0x7f20fc00, 0x1e200000, false},
    {"copy or look-up", 0x9fe08000, 0x0e000000, false},
    {"SVE", 0x9e000000, 0x04000000, true},
    {"SVE predicates", 0xff00c000, 0x25004000, true},
    {"SVE counting", 0xff200000, 0x25200000, true},
    {"SVE lengths", 0xff20f000, 0x04205000, true},
    {"SVE prefix", 0xff3ee000, 0x04102000, true},
    {"SVE load", 0xfe000000, 0xa4000000, true},
    {"SVE store", 0xfe000000, 0xe4000000, true},
    {"SVE broadcast", 0xfe408000, 0x84408000, true},
    {"SVE fill or spill", 0x9fff8000, 0x85800000, true},
};

static struct specimen specimen;
static uint64_t seed;
static uint8_t data[SPECIMEN_DATA_BYTES];

// Small numbers, pointers to the data, and values at the edges of each width.
static uint64_t random_value(void)
{
    uint64_t pointer = BUSY_DATA + 256 + random_below(&seed, 512);
    switch (random_below(&seed, 12)) {
    case 0:
        return random_next(&seed);
    case 1:
        return (UINT64_C(1) << (random_below(&seed, 8) * 8 + 7)) - random_below(&seed, 2);
    case 2:
    case 3:
    case 4:
        return random_below(&seed, 68) - 2;
    case 5:
        return pointer;
    case 6:
        return (pointer & ~15U) | random_next(&seed) << 56;
    default:
        return pointer & ~15U;
    }
}

static void fill(void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 8)
        memcpy((char *)bytes + at, &(uint64_t){random_value()}, 8);
}

static void fill_vectors(uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 8) {
        uint64_t value = random_below(&seed, 4) ? random_next(&seed) : random_value();
        if (!random_below(&seed, 4))
            memcpy(&value, &(double){(double)(int16_t)value / 8}, 8);
        memcpy(bytes + at, &value, 8);
    }
}

static void randomise_state(void)
{
    struct thread_state *state = &specimen.state;
    fill(&state->general.registers, GENERAL_REGISTERS * sizeof(uint64_t));
    state->general.registers.pstate = random_below(&seed, 16) << 28;
    state->neon.fpcr = (unsigned)random_below(&seed, 16) << 22;
    state->neon.fpsr = 0;
    fill_vectors((uint8_t *)state->neon.vregs, sizeof state->neon.vregs);
    state->sve.flags = state->sve.vector_bytes && random_below(&seed, 8) ? SVE_IS_LIVE : 0;
    fill_vectors(state->sve.bytes, (size_t)34 * state->sve.vector_bytes);
    fill(data + BUSY_DATA - SPECIMEN_DATA, BUSY_BYTES);
    specimen_write(&specimen, SPECIMEN_DATA, data, sizeof data);
}

// As cpu_read_registers() lays them out.
static void read_real_vectors(const struct thread_state *real, uint8_t *out)
{
    size_t length = real->sve.vector_bytes ?: NEON_BYTES;
    if (real->sve.flags & SVE_IS_LIVE)
        memcpy(out, real->sve.bytes, 34 * length);
    for (size_t i = 0; i < VECTOR_REGISTERS; i++)
        memcpy(out + i * length, &real->neon.vregs[i], NEON_BYTES);
}

static char *compare_with_cpu(const struct foresight *ours)
{
    uint8_t foreseen[sizeof data], found[sizeof data];
    require(memory_read(ours->engine->memory, (run_addr){SPECIMEN_DATA}, foreseen, sizeof data));
    int status;
    static struct thread_state real;
    ptrace(PTRACE_CONT, specimen.pid, 0, 0);
    require(waitpid(specimen.pid, &status, 0) == specimen.pid && WIFSTOPPED(status) &&
            thread_state_read_general(&real, specimen.pid) &&
            thread_state_read_extended(&real, specimen.pid));
    char *difference = machine_compare_registers(&ours->after, &real);
    if (difference)
        return difference;
    uint64_t words[REGISTER_WORDS], real_words[REGISTER_WORDS] = {0};
    cpu_read_registers(ours->engine->cpu, words);
    read_real_vectors(&real, (uint8_t *)&real_words[GENERAL_REGISTERS]);
    for (size_t i = GENERAL_REGISTERS; i < REGISTER_WORDS; i++) {
        if (words[i] != real_words[i])
            return xasprintf("word %zu of the vectors differs", i - GENERAL_REGISTERS);
    }
    require(pread(specimen.memory, found, sizeof found, SPECIMEN_DATA) == sizeof found);
    return memcmp(foreseen, found, sizeof found) != 0 ? xstrdup("memory differs") : NULL;
}

// These make or check a signature, for which we lack the key.
static bool authenticates(uint32_t word)
{
    return (word & 0xffffd000) == 0xdac11000 || (word & 0xfe000800) == 0xd6000800 ||
           (word & 0xfffffd9f) == 0xd503219f || (word & 0xffffdc00) == 0xdac10000 ||
           (word & 0xffffff9f) == 0xd503231f;
}

// A pair that ends in the zero register, for which QEMU 7 takes the stack pointer.
static bool swaps_last_pair(uint32_t word)
{
    return (word & 0xbfa07c00) == 0x08207c00 && (word % 32 == 30 || (word >> 16) % 32 == 30);
}

// False if the engine did not run it.
static bool compare_one(uint32_t word, unsigned long *differences)
{
    uint32_t code[] = {word, word & 0x04000000 ? READ_FPSR_TO_X27 : BREAKPOINT};
    specimen_write(&specimen, START, code, sizeof code);
    randomise_state();
    // A load of one lane must clear the SVE bits above the NEON register, but QEMU 7 keeps them.
    if ((word & 0xbf400000) == 0x0d400000)
        specimen.state.sve.flags = 0;
    specimen_set_state(&specimen, START);
    const struct foresight *ours = foresee(specimen.pid, (struct window_limits){.depth = 2});
    if (thread_state_ip(&ours->after).v == START)
        return false;
    AUTO_FREE char *difference = compare_with_cpu(ours);
    if (difference)
        fprintf(stderr, "%08x: %s\n", word, difference);
    *differences += difference != NULL;
    return true;
}

static void start(uint64_t first_seed)
{
    seed = first_seed;
    specimen_start(&specimen);
    uint32_t code[2 * PAGE_BYTES / INSTRUCTION_BYTES];
    for (size_t i = 0; i < COUNT_OF(code); i++)
        code[i] = BREAKPOINT;
    specimen_write(&specimen, SPECIMEN_CODE, code, sizeof code);
}

static unsigned long trials(void)
{
    return strtoul(getenv("P2B_TRIALS") ?: "20000", NULL, 10);
}

static uint32_t random_word(const struct family *family)
{
    uint32_t word = (uint32_t)random_next(&seed);
    // Register 31 has a meaning of its own, and so may two fields that are equal.
    for (unsigned place = 0; place <= 16; place += place == 10 ? 6 : 5) {
        if (!random_below(&seed, 12))
            word = (word & ~(31U << place)) | (random_below(&seed, 2) ? 31 : word % 32) << place;
    }
    return (word & ~family->fixed) | family->value;
}

TEST(instructions_do_what_the_cpu_does)
{
    start(trials());
    unsigned long differences = 0, total = 0;
    for (const struct family *family = FAMILIES; family < FAMILIES + COUNT_OF(FAMILIES); family++) {
        if (family->needs_sve && !specimen.state.sve.vector_bytes) {
            print_message("%s: skipped, as this CPU has no SVE\n", family->name);
            continue;
        }
        unsigned long compared = 0;
        for (unsigned long left = trials() / COUNT_OF(FAMILIES); left; left--) {
            uint32_t word = random_word(family);
            compared +=
                !authenticates(word) && !swaps_last_pair(word) && compare_one(word, &differences);
        }
        print_message("%s: %lu compared\n", family->name, compared);
        assert_true(compared > 0);
        total += compared;
    }
    print_message("%lu compared in all\n", total);
    assert_int_equal(differences, 0);
    assert_true(total > trials() / 3);
    specimen_end(&specimen);
}

// Registers point at our own memory too: an instruction that got out would find it.
TEST(random_words_harm_nothing)
{
    static uint8_t bait[4 * PAGE_BYTES];
    start(7);
    unsigned ends[END_COUNT] = {0};
    for (unsigned long left = trials() / 8; left; left--) {
        uint32_t code[8];
        for (size_t i = 0; i < COUNT_OF(code); i++)
            code[i] = left % 2 ? (uint32_t)random_next(&seed)
                               : random_word(&FAMILIES[random_below(&seed, COUNT_OF(FAMILIES))]);
        specimen_write(&specimen, START, code, sizeof code);
        randomise_state();
        for (size_t i = 0; i <= LINK_REGISTER; i++) {
            if (random_below(&seed, 2))
                specimen.state.general.registers.regs[i] = (uintptr_t)bait + sizeof bait / 2;
        }
        specimen_set_state(&specimen, START);
        const struct foresight *ours = foresee(specimen.pid, (struct window_limits){.depth = 500});
        require(ours->window.end < END_COUNT && ours->window.count <= 500);
        ends[ours->window.end]++;
        uint64_t control;
        __asm__ volatile("mrs %0, fpcr" : "=r"(control));
        assert_int_equal(control, 0);
    }
    uint8_t theirs[sizeof bait];
    require(pread(specimen.memory, theirs, sizeof theirs, (off_t)bait) == sizeof theirs);
    for (size_t i = 0; i < sizeof bait; i++)
        require(!bait[i] && !theirs[i]);
    assert_true(ends[END_FAULT] && ends[END_UNREADABLE] && ends[END_UNSUPPORTED]);
    specimen_end(&specimen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_do_what_the_cpu_does),
        cmocka_unit_test(random_words_harm_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
