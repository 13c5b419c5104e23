#include "collector/lookahead/x86_64/stubs.h"

#include "base/u64_map.h"
#include "collector/lookahead/arch/faults.h"
#include "collector/lookahead/pages/arena.h"
#include "collector/lookahead/pages/code_space.h"
#include "collector/lookahead/x86_64/publish.h"

#include <string.h>
#include <ucontext.h>

enum {
    CODE_BYTES = 4 << 20,
    SLOTS = 1 << 16,
    TOUCH_AHEAD = 16 << 10,
};

// An instruction less the address of its memory operand, which a stub does not depend on.
struct shape {
    uint8_t length;
    uint8_t bytes[LONGEST_INSTRUCTION];
};

struct slot {
    struct shape shape; // of length 0 in an empty slot
    stub_offset offset;
};

struct stubs {
    struct slot slots[SLOTS];
    uint32_t count;
    size_t used, touched;
    struct code_space space;
    struct registers *registers;
};

static const struct stubs *the_stubs; // for the signal handler

// Calls `stub`, which may change any register, after noting where its return address lies.
bool stubs_enter(const void *stub, uint64_t *host_stack);
// Where a stub that faulted goes on.
void stubs_fail(void);

__asm__(".pushsection .text\n"
        "stubs_enter:\n"
        "    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "    lea -8(%rsp), %rax\n"
        "    mov %rax, (%rsi)\n"
        "    call *%rdi\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
        "    ret\n"
        "stubs_fail:\n"
        "    xor %eax, %eax\n"
        "    ret\n"
        ".popsection");

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    if ((uintptr_t)saved[REG_RIP] - (uintptr_t)the_stubs->space.executable >= CODE_BYTES) {
        // A fault of our own: let it happen again, for good.
        signal(number, SIG_DFL);
        return;
    }
    saved[REG_RIP] = (greg_t)stubs_fail;
    saved[REG_RSP] = (greg_t)the_stubs->registers->host_stack;
}

struct stubs *stubs_create(struct cpu **cpu)
{
    struct stubs *stubs = arena_reserve(sizeof *stubs);
    *cpu = stubs ? code_space_init(&stubs->space, CODE_BYTES, sizeof **cpu) : NULL;
    if (!*cpu)
        return NULL;
    stubs->registers = &(*cpu)->registers;
    stubs_forget(stubs);
    the_stubs = stubs;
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

static struct shape shape_of(const ZydisDecodedInstruction *instruction, const uint8_t *bytes)
{
    struct shape shape = {instruction->length, {0}};
    const ZydisDecodedInstructionRaw *raw = &instruction->raw;
    if (!(instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM) || raw->modrm.mod == 3) {
        memcpy(shape.bytes, bytes, shape.length);
        return shape;
    }
    size_t head = raw->modrm.offset + 1U;
    size_t address = (instruction->attributes & ZYDIS_ATTRIB_HAS_SIB ? 1U : 0) + raw->disp.size / 8;
    shape.length -= (uint8_t)address;
    memcpy(shape.bytes, bytes, head);
    shape.bytes[raw->modrm.offset] &= 0x38;
    memcpy(shape.bytes + head, bytes + head + address, shape.length - head);
    return shape;
}

bool stubs_get(struct stubs *stubs, const struct decoded *decoded, const uint8_t *bytes,
               stub_offset *offset)
{
    struct shape shape = shape_of(&decoded->instruction, bytes);
    uint64_t halves[2];
    memcpy(halves, &shape, sizeof halves);
    size_t at = hash_u64(hash_u64(halves[0]) + halves[1]) % SLOTS;
    while (stubs->slots[at].shape.length &&
           memcmp(&stubs->slots[at].shape, &shape, sizeof shape) != 0)
        at = (at + 1) % SLOTS;
    struct slot *slot = &stubs->slots[at];
    if (!slot->shape.length) {
        if (stubs->count >= SLOTS / 2 || stubs->used + LONGEST_STUB > CODE_BYTES)
            return false;
        uint8_t code[LONGEST_STUB];
        size_t length =
            stub_code_write(decoded, stubs->registers, stubs->space.executable + stubs->used, code);
        if (!length)
            return false;
        memcpy(stubs->space.writable + stubs->used, code, length);
        code_space_publish();
        *slot = (struct slot){shape, (stub_offset)stubs->used};
        stubs->count++;
        stubs->used += (length + 15) & -(size_t)16;
    }
    *offset = slot->offset;
    return true;
}

bool stubs_run(struct stubs *stubs, stub_offset offset)
{
    return stubs_enter(stubs->space.executable + offset, &stubs->registers->host_stack);
}
