#include "collector/lookahead/aarch64/stubs.h"

#include "base/u64_map.h"
#include "collector/lookahead/arch/faults.h"
#include "collector/lookahead/pages/arena.h"
#include "collector/lookahead/pages/code_space.h"

#include <stddef.h>
#include <ucontext.h>

enum {
    CODE_BYTES = 4 << 20,
    SLOTS = 1 << 16,
    TOUCH_AHEAD = 16 << 10,
    LONGEST_STUB = 128 * INSTRUCTION_BYTES,
    FIRST_SCRATCH_REGISTER = 9,
};

// The encodings that stubs are made of, with zeros for their operands.
#define MOVE 0xaa0003e0U
#define LOAD_GENERAL 0xf9400000U
#define STORE_GENERAL 0xf9000000U
#define LOAD_NEON 0x3dc00000U
#define STORE_NEON 0x3d800000U
#define LOAD_VECTOR 0x85804000U
#define STORE_VECTOR 0xe5804000U
#define LOAD_PREDICATE 0x85800000U
#define STORE_PREDICATE 0xe5800000U
#define READ_FLAGS 0xd53b4200U
#define WRITE_FLAGS 0xd51b4200U
#define MOVE_ONE 0x52800020U
#define RETURN 0xd65f03c0U

struct slot {
    uint32_t word; // 0 in an empty slot
    uint32_t offset;
};

struct stubs {
    struct slot slots[SLOTS];
    uint32_t count;
    size_t used, touched;
    struct code_space space;
};

static const struct stubs *the_stubs; // for the signal handler

// Both are local labels, which cannot be reached through the global offset table.
#pragma GCC visibility push(hidden)
// Calls `stub`, which may change any register but sp, and finds its return address there.
bool stubs_enter(uint64_t *general, uint8_t *vectors, uint8_t *predicates, const void *stub);
// Where a stub that faulted goes on.
void stubs_fail(void);
#pragma GCC visibility pop

__asm__(".pushsection .text\n"
        ".balign 4\n"
        "stubs_enter:\n"
        "    sub sp, sp, #176\n"
        "    stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]\n"
        "    stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]; stp x29, x30, [sp, #96]\n"
        "    stp d8, d9, [sp, #112]; stp d10, d11, [sp, #128]\n"
        "    stp d12, d13, [sp, #144]; stp d14, d15, [sp, #160]\n"
        "    adr x4, 1f\n"
        "    str x4, [sp]\n"
        "    blr x3\n"
        "1:  ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]\n"
        "    ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]; ldp x29, x30, [sp, #96]\n"
        "    ldp d8, d9, [sp, #112]; ldp d10, d11, [sp, #128]\n"
        "    ldp d12, d13, [sp, #144]; ldp d14, d15, [sp, #160]\n"
        "    add sp, sp, #176\n"
        "    ret\n"
        "stubs_fail:\n"
        "    mov w0, #0\n"
        "    ldr x30, [sp]\n"
        "    ret\n"
        ".popsection");

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
    // A fault of our own happens again, for good.
    if (saved->pc - (uintptr_t)the_stubs->space.executable >= CODE_BYTES)
        signal(number, SIG_DFL);
    else
        saved->pc = (uintptr_t)stubs_fail;
}

struct stubs *stubs_create(void)
{
    struct stubs *stubs = arena_reserve(sizeof *stubs);
    if (!stubs || !code_space_init(&stubs->space, CODE_BYTES, 0))
        return NULL;
    the_stubs = stubs;
    stubs_forget(stubs);
    return faults_catch(on_fault) ? stubs : NULL;
}

bool stubs_prepare(struct stubs *stubs)
{
    if (stubs->count > SLOTS / 4 || stubs->used > CODE_BYTES / 2)
        return false;
    code_space_touch(&stubs->space, &stubs->touched, stubs->used + TOUCH_AHEAD);
    return true;
}

void stubs_forget(struct stubs *stubs)
{
    memset(stubs->slots, 0, sizeof stubs->slots);
    stubs->count = 0;
    stubs->used = 0;
}

// A bit for each register.
struct register_sets {
    uint32_t general, vectors, predicates;
};

static uint32_t only(unsigned number)
{
    return 1U << number % VECTOR_REGISTERS;
}

static void find_operands(uint32_t word, struct register_sets *read, struct register_sets *written)
{
    uint32_t named = only(rd(word)) | only(rn(word)) | only(rm(word));
    *read = (struct register_sets){.general = named & ~only(SP_OR_ZERO)};
    *written = (struct register_sets){.general = only(rd(word)) & ~only(SP_OR_ZERO)};
    if (field(word, 25, 4) == 2) {
        // SVE's fields vary too much to pick from.
        read->vectors = written->vectors = UINT32_MAX;
        read->predicates = written->predicates = UINT16_MAX;
    } else if (field(word, 25, 3) == 7) {
        // The index of an element takes up to two bits of Rm.
        read->vectors = named | only(ra(word)) | only(rm(word) % 16) | only(rm(word) % 8);
        bool is_table_lookup = (word & 0xbf208c00) == 0x0e000000;
        for (unsigned i = 1; is_table_lookup && i < 4; i++)
            read->vectors |= only(rn(word) + i);
        written->vectors = only(rd(word));
    }
}

// The registers that hold stubs_enter()'s arguments, and one more.
struct scratch {
    uint32_t general, vectors, predicates, flags;
};

static uint32_t *write_transfers(uint32_t *out, struct register_sets sets, struct scratch scratch,
                                 bool loads, bool is_neon)
{
    for (uint32_t i = 0; i < VECTOR_REGISTERS; i++) {
        uint32_t in_vector_lengths = i / 8 << 16 | i % 8 << 10;
        if (sets.general & only(i))
            *out++ = (loads ? LOAD_GENERAL : STORE_GENERAL) | i << 10 | scratch.general << 5 | i;
        if (sets.vectors & only(i) && is_neon)
            *out++ = (loads ? LOAD_NEON : STORE_NEON) | i << 10 | scratch.vectors << 5 | i;
        else if (sets.vectors & only(i))
            *out++ =
                (loads ? LOAD_VECTOR : STORE_VECTOR) | in_vector_lengths | scratch.vectors << 5 | i;
        if (sets.predicates & only(i))
            *out++ = (loads ? LOAD_PREDICATE : STORE_PREDICATE) | in_vector_lengths |
                     scratch.predicates << 5 | i;
    }
    return out;
}

static uint32_t *write_stub(uint32_t *out, uint32_t word, bool is_neon)
{
    struct register_sets read, written;
    find_operands(word, &read, &written);
    uint32_t unused[4];
    for (uint32_t i = 0, number = FIRST_SCRATCH_REGISTER; i < 4; number++) {
        if (!(read.general & only(number)))
            unused[i++] = number;
    }
    struct scratch scratch = {unused[0], unused[1], unused[2], unused[3]};
    for (uint32_t argument = 0; argument < 3; argument++)
        *out++ = MOVE | argument << 16 | unused[argument];
    uint32_t flags_operands =
        offsetof(struct registers, flags) / 8 << 10 | scratch.general << 5 | scratch.flags;
    *out++ = LOAD_GENERAL | flags_operands;
    *out++ = WRITE_FLAGS | scratch.flags;
    out = write_transfers(out, read, scratch, true, is_neon);
    *out++ = word;
    out = write_transfers(out, written, scratch, false, is_neon);
    *out++ = READ_FLAGS | scratch.flags;
    *out++ = STORE_GENERAL | flags_operands;
    *out++ = MOVE_ONE;
    *out++ = LOAD_GENERAL | SP_OR_ZERO << 5 | LINK_REGISTER;
    *out++ = RETURN;
    return out;
}

__attribute__((noinline)) static bool add_stub(struct cpu *cpu, struct slot *slot, uint32_t word)
{
    struct stubs *stubs = cpu->stubs;
    if (stubs->count >= SLOTS / 2 || stubs->used + LONGEST_STUB > CODE_BYTES)
        return false;
    uint32_t *start = (uint32_t *)(stubs->space.writable + stubs->used);
    size_t size = (size_t)(write_stub(start, word, cpu->vector_bytes == NEON_BYTES) - start) *
                  INSTRUCTION_BYTES;
    char *executable = (char *)stubs->space.executable + stubs->used;
    __builtin___clear_cache(executable, executable + size);
    *slot = (struct slot){word, (uint32_t)stubs->used};
    stubs->count++;
    stubs->used += size;
    return true;
}

enum step stubs_run(struct cpu *cpu, uint32_t word)
{
    struct stubs *stubs = cpu->stubs;
    size_t at = hash_u64(word) % SLOTS;
    while (stubs->slots[at].word && stubs->slots[at].word != word)
        at = (at + 1) % SLOTS;
    struct slot *slot = &stubs->slots[at];
    if (!slot->word && !add_stub(cpu, slot, word))
        return cpu_end(cpu, END_LIMIT);
    struct registers *registers = &cpu->registers;
    return stubs_enter(registers->general, registers->vectors, registers->predicates,
                       stubs->space.executable + slot->offset)
               ? STEP_NEXT
               : cpu_end(cpu, END_FAULT);
}
