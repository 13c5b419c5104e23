// Random instructions on random state, run by the engine and by the CPU. After each comes code that
// folds all registers and the data pages into rax, so that any difference shows there.
#include "tests/support/check.h"
#include "tests/support/lookahead/foresight.h"
#include "tests/support/lookahead/specimen.h"

#include <Zydis/Zydis.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    RESULTS = SPECIMEN_WRITABLE_CODE, // far from the data, and not executed here
    FOLD = SPECIMEN_CODE + PAGE_BYTES + 64,
    BUSY_DATA = SPECIMEN_DATA + PAGE_BYTES - 512, // where operands fall, across the end of a page
    BUSY_BYTES = 1024,
};

// It leaves the flags in rbx, and ends with int3.
extern const uint8_t fold_start[], fold_end[];
__asm__(".pushsection .rodata\n"
        ".set out, 0x32000000\n"
        "fold_start:\n"
        "  .set at, out + 64\n"
        "  .irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
        "    mov %\\r, at; .set at, at + 8\n"
        "  .endr\n"
        "  mov $out + 4096, %esp; pushfq; pop %rbx\n"
        "  fnstsw at; fnstcw at + 2; stmxcsr at + 4; .set at, at + 8\n"
        "  fninit\n"
        "  .irp n, 0,1,2,3,4,5,6,7\n"
        "    movq %mm\\n, at; .set at, at + 8\n"
        "  .endr\n"
        "  cmpb $1, out; jb 2f; je 1f\n"
        "  .irp n, 0,1,2,3,4,5,6,7\n"
        "    kmovq %k\\n, at; .set at, at + 8\n"
        "  .endr\n"
        "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,"
        "29,30,31\n"
        "    vmovups %zmm\\n, out + 512 + 64 * \\n\n"
        "  .endr\n"
        "1:.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    vmovups %ymm\\n, out + 512 + 64 * \\n\n"
        "  .endr\n"
        "2:.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movups %xmm\\n, out + 512 + 64 * \\n\n"
        "  .endr\n"
        "  xor %eax, %eax; mov $2560, %ecx\n"
        "3:imul $1000003, %rax; add out - 8(%rcx), %rax; rol $5, %rax; sub $8, %ecx; jnz 3b\n"
        "  mov $8192, %ecx\n"
        "4:imul $1000003, %rax; add 0x20000000 - 8(%rcx), %rax; rol $5, %rax; sub $8, %ecx\n"
        "  jnz 4b\n"
        "  int3\n"
        "fold_end:\n"
        ".popsection");

static struct specimen specimen;
static uint64_t seed;

static uint8_t random_byte(void)
{
    return (uint8_t)random_next(&seed);
}

// Small numbers, pointers to the data, and values at the edges of each width.
static uint64_t random_value(void)
{
    switch (random_below(&seed, 8)) {
    case 0:
        return random_next(&seed);
    case 1:
        return (UINT64_C(1) << (random_below(&seed, 8) * 8 + 7)) - random_below(&seed, 2);
    case 2:
    case 3:
        return random_below(&seed, 68) - 2;
    default:
        return BUSY_DATA + 256 + (random_below(&seed, 512) & (random_byte() & 1 ? ~63U : ~0U));
    }
}

static void fill(void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 8)
        memcpy((char *)bytes + at, &(uint64_t){random_value()}, 8);
}

static void randomise_state(void)
{
    struct user_regs_struct *general = &specimen.state.general;
    fill(general, offsetof(struct user_regs_struct, orig_rax));
    general->rsp = random_value();
    general->eflags = 0x202 | (random_next(&seed) & 0xcd5);
    general->fs_base = random_below(&seed, 64);
    general->gs_base = BUSY_DATA;
    uint8_t *xsave = specimen.state.xsave;
    struct user_fpregs_struct *legacy = (struct user_fpregs_struct *)xsave;
    fill(legacy->xmm_space, sizeof legacy->xmm_space);
    for (size_t i = 0; i < 8; i++)
        memcpy(&legacy->st_space[4 * i], &(long double){(int64_t)random_value() / 8.0L}, 10);
    legacy->ftw = 0x7f;
    // Now and then with exceptions unmasked.
    legacy->mxcsr = (random_below(&seed, 16) ? 0x1f80 : 0) | (random_byte() & 3U) << 13;
    xsave[512] = 3;
    for (unsigned i = 2, size, offset, unused; i < 8; i += i == 2 ? 3 : 1) {
        static unsigned sizes[8], offsets[8];
        if (!sizes[i] && __get_cpuid_count(0xd, i, &size, &offset, &unused, &unused))
            sizes[i] = size ?: 1, offsets[i] = offset;
        if (offsets[i] &&
            (i == 2 ? __builtin_cpu_supports("avx") : __builtin_cpu_supports("avx512bw"))) {
            fill(xsave + offsets[i], sizes[i]);
            xsave[512] |= (uint8_t)(1 << i);
        }
    }
    uint8_t data[BUSY_BYTES];
    fill(data, sizeof data);
    specimen_write(&specimen, BUSY_DATA, data, sizeof data);
}

// Mostly an opcode of one of the encodings, then an operand that has a chance of being mapped.
static void random_instruction(uint8_t bytes[32])
{
    static const uint8_t prefixes[] = {0x66, 0x66, 0x66, 0xf2, 0xf3, 0xf3, 0xf0,
                                       0x67, 0x64, 0x65, 0x2e, 0x3e, 0x48};
    for (int i = 0; i < 32; i++)
        bytes[i] = random_below(&seed, 2) ? random_byte() : 0;
    uint8_t *at = bytes;
    uint64_t kind = random_below(&seed, 16);
    while (kind < 10 && random_below(&seed, 3) == 0 && at < bytes + 14)
        *at++ = prefixes[random_below(&seed, sizeof prefixes)];
    if (kind < 10 && random_below(&seed, 2))
        *at++ = 0x40 | (random_byte() & 15);
    if (kind >= 5 && kind < 10)
        *at++ = 0x0f;
    if (kind == 9)
        *at++ = random_byte() & 1 ? 0x38 : 0x3a;
    uint8_t unused_source = random_byte() & 1 ? 0x78 : 0;
    if (kind >= 10 && kind < 12) {
        *at++ = 0xc4;
        *at++ = (uint8_t)((random_byte() & 0xe0) | (1 + random_below(&seed, 3)));
        *at++ = random_byte() | unused_source;
    } else if (kind >= 12 && kind < 15) {
        *at++ = 0x62;
        *at++ = (uint8_t)((random_byte() & 0xf0) | (1 + random_below(&seed, 3)));
        *at++ = random_byte() | 4 | unused_source;
        *at++ = random_byte() | (unused_source & 8);
    }
    *at++ = random_byte();
    *at = random_byte();
}

static bool decode(const uint8_t *bytes, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, 15, instruction));
}

// Lets the child run to the fold's int3. False if it faults on the way.
static bool run_on_the_cpu(struct thread_state *real)
{
    int status;
    ptrace(PTRACE_CONT, specimen.pid, 0, 0);
    require(waitpid(specimen.pid, &status, 0) == specimen.pid && WIFSTOPPED(status));
    return thread_state_read_general(real, specimen.pid) && WSTOPSIG(status) == SIGTRAP;
}

struct tally {
    unsigned long compared, differed, refused, faulted;
    bool seen[ZYDIS_MNEMONIC_MAX_VALUE + 1];
};

static void complain(const char *problem, const uint8_t *bytes,
                     const ZydisDecodedInstruction *instruction)
{
    for (int i = 0; i < instruction->length; i++)
        fprintf(stderr, "%02x", bytes[i]);
    fprintf(stderr, " %s: %s\n", ZydisMnemonicGetString(instruction->mnemonic), problem);
}

static void compare_one(uint8_t bytes[32], const ZydisDecodedInstruction *instruction,
                        struct tally *tally)
{
    // Often across the end of a page.
    uint64_t address = SPECIMEN_CODE + PAGE_BYTES - random_below(&seed, 40);
    int32_t distance = (int32_t)(FOLD - (address + instruction->length + 5));
    bytes[instruction->length] = 0xe9;
    memcpy(bytes + instruction->length + 1, &distance, sizeof distance);
    specimen_write(&specimen, address, bytes, instruction->length + 5U);
    // Compiled code leaves the first use of a page to the interpreter: notb, twice on each.
    static const uint8_t touch[] = {0xf6, 0x14, 0x25, 0,    0x00, 0,    0x20, 0xf6, 0x14, 0x25,
                                    0,    0x00, 0,    0x20, 0xf6, 0x14, 0x25, 0,    0x10, 0,
                                    0x20, 0xf6, 0x14, 0x25, 0,    0x10, 0,    0x20};
    if (random_below(&seed, 8))
        specimen_write(&specimen, address -= sizeof touch, touch, sizeof touch);
    randomise_state();
    specimen_set_state(&specimen, address);
    // The first time it is interpreted, and the second time compiled.
    const struct window_limits limits = {.depth = 4096};
    const struct foresight *ours = foresee(specimen.pid, limits);
    const struct window *window = &ours->window;
    struct user_regs_struct interpreted = ours->after.general;
    uint32_t count = window->count;
    foresee(specimen.pid, limits);
    require(window->count == count);
    if (!window->count) {
        *(window->end == END_FAULT || window->end == END_UNREADABLE ? &tally->faulted
                                                                    : &tally->refused) += 1;
        return;
    }
    struct thread_state real;
    uint64_t defined = ~(uint64_t)(instruction->cpu_flags ? instruction->cpu_flags->undefined : 0);
    const char *problem = NULL;
    if (!run_on_the_cpu(&real))
        problem = "the CPU faults";
    else if ((ours->after.general.rbx ^ real.general.rbx) & defined)
        problem = "the flags differ";
    else if (ours->after.general.rax != real.general.rax)
        problem = "registers or memory differ";
    else if (interpreted.rax != real.general.rax ||
             ((interpreted.rbx ^ real.general.rbx) & defined))
        problem = "the interpreter differs";
    if (problem)
        complain(problem, bytes, instruction);
    tally->differed += problem != NULL;
    tally->compared++;
    tally->seen[instruction->mnemonic] = true;
}

static void start(uint64_t first_seed)
{
    seed = first_seed;
    specimen_start(&specimen);
    specimen_write(&specimen, FOLD, fold_start, (uintptr_t)fold_end - (uintptr_t)fold_start);
    uint8_t level = __builtin_cpu_supports("avx512bw") ? 2 : !!__builtin_cpu_supports("avx");
    specimen_write(&specimen, RESULTS, &level, 1);
}

static unsigned long trials(void)
{
    return strtoul(getenv("P2B_TRIALS") ?: "20000", NULL, 10);
}

TEST(instructions_do_what_the_cpu_does)
{
    static struct tally tally;
    start(trials());
    for (unsigned long left = trials(); left;) {
        uint8_t bytes[32];
        ZydisDecodedInstruction instruction;
        random_instruction(bytes);
        // fnstenv stores the address of the last x87 instruction, which is a stub's.
        // And a CPU may leave unused registers out of an XSAVE area. The clock moves on.
        if (!decode(bytes, &instruction) || instruction.meta.branch_type ||
            instruction.meta.category == ZYDIS_CATEGORY_XSAVE ||
            instruction.mnemonic == ZYDIS_MNEMONIC_FNSTENV ||
            instruction.mnemonic == ZYDIS_MNEMONIC_RDTSC ||
            instruction.mnemonic == ZYDIS_MNEMONIC_RDTSCP)
            continue;
        compare_one(bytes, &instruction, &tally);
        left--;
    }
    size_t mnemonics = 0;
    for (size_t i = 0; i < COUNT_OF(tally.seen); i++)
        mnemonics += tally.seen[i];
    print_message("%lu compared (%zu mnemonics), %lu faulted, %lu refused\n", tally.compared,
                  mnemonics, tally.faulted, tally.refused);
    assert_int_equal(tally.differed, 0);
    assert_true(tally.compared > trials() / 3 && mnemonics > 400);
    specimen_end(&specimen);
}

static uint64_t floating_point_control(void)
{
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint64_t)x87 << 32 | (__builtin_ia32_stmxcsr() & ~0x3fU);
}

// Registers point at our own memory too: an instruction that got out would find it.
TEST(random_bytes_harm_nothing)
{
    static uint8_t bait[4 * PAGE_BYTES], code[PAGE_BYTES];
    start(7);
    uint64_t control = floating_point_control();
    unsigned ends[END_COUNT] = {0};
    for (unsigned long left = trials() / 4; left; left--) {
        size_t size = 0;
        for (ZydisDecodedInstruction instruction; size < 256;) {
            random_instruction(code + size);
            size += decode(code + size, &instruction) ? instruction.length : left % 2;
        }
        specimen_write(&specimen, SPECIMEN_CODE + PAGE_BYTES - 128, code, size);
        randomise_state();
        for (size_t i = 0; i < 15; i++) {
            uintptr_t ours = (uintptr_t)bait + sizeof bait / 2;
            if (random_byte() & 1)
                memcpy((char *)&specimen.state.general + 8 * i, &ours, sizeof ours);
        }
        specimen_set_state(&specimen, SPECIMEN_CODE + PAGE_BYTES - 128);
        const struct foresight *ours = foresee(specimen.pid, (struct window_limits){.depth = 500});
        require(ours->window.end < END_COUNT && ours->window.count <= 500);
        ends[ours->window.end]++;
        assert_int_equal(floating_point_control(), control);
    }
    uint8_t theirs[sizeof bait];
    require(pread(specimen.memory, theirs, sizeof theirs, (off_t)bait) == sizeof theirs);
    for (size_t i = 0; i < sizeof bait; i++)
        require(!bait[i] && !theirs[i]);
    assert_true(ends[END_FAULT] && ends[END_UNREADABLE] && ends[END_UNSUPPORTED] &&
                ends[END_SYSTEM_CALL] && ends[END_FULL_DEPTH]);
    specimen_end(&specimen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_do_what_the_cpu_does),
        cmocka_unit_test(random_bytes_harm_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
