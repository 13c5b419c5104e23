#include "collector/lookahead/x86_64/cpu.h"

#include "collector/lookahead/window/effort.h"
#include "collector/lookahead/x86_64/blocks.h"
#include "collector/lookahead/x86_64/interpret.h"
#include "collector/lookahead/x86_64/stubs.h"
#include "collector/lookahead/x86_64/xsave.h"

#include <string.h>

enum {
    USER_64_BIT_CODE = 0x33, // the kernel's segment selector
};

#define FIELD(name) offsetof(struct user_regs_struct, name)
static const size_t FIELDS[REAL_REGISTERS] = {
    FIELD(rax), FIELD(rcx), FIELD(rdx), FIELD(rbx), FIELD(rsp), FIELD(rbp), FIELD(rsi), FIELD(rdi),
    FIELD(r8),  FIELD(r9),  FIELD(r10), FIELD(r11), FIELD(r12), FIELD(r13), FIELD(r14), FIELD(r15),
};

struct cpu *cpu_create(struct memory *memory)
{
    xsave_init();
    interpret_init();
    struct cpu *cpu = NULL;
    struct stubs *stubs = stubs_create(&cpu);
    struct blocks *blocks = stubs ? blocks_create() : NULL;
    if (!blocks)
        return NULL;
    *cpu = (struct cpu){.memory = memory, .blocks = blocks, .stubs = stubs};
    return cpu;
}

bool cpu_prepare(struct cpu *cpu)
{
    return blocks_prepare(cpu->blocks) && stubs_prepare(cpu->stubs);
}

void cpu_forget(struct cpu *cpu)
{
    blocks_forget(cpu->blocks);
    stubs_forget(cpu->stubs);
}

// Not inlined, as it changes the xmm registers, which no caller expects to survive a call.
__attribute__((noinline)) static void load_x87_and_mxcsr(const uint8_t *xsave)
{
    _Alignas(16) struct user_fpregs_struct legacy;
    memcpy(&legacy, xsave, sizeof legacy);
    legacy.mxcsr &= 0xffff; // a reserved bit would fault
    __asm__ volatile("fxrstor64 %0"
                     :
                     : "m"(legacy)
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}

bool cpu_load(struct cpu *cpu, const struct thread_state *state, uint32_t cpu_number)
{
    const struct user_regs_struct *general = &state->general;
    if (general->cs != USER_64_BIT_CODE ||
        (general->eflags & (RFLAGS_TRAP | RFLAGS_ALIGNMENT_CHECK)))
        return false;
    for (int i = 0; i < REAL_REGISTERS; i++)
        memcpy(&cpu->registers.general[i], (const char *)general + FIELDS[i], sizeof(uint64_t));
    cpu->registers.general[FS_BASE] = general->fs_base;
    cpu->registers.general[GS_BASE] = general->gs_base;
    cpu->ip.v = general->rip;
    cpu_set_rflags(cpu, general->eflags);
    cpu->number = cpu_number;
    cpu->has_shadow_stack = state->has_shadow_stack;
    xsave_load_vectors(&cpu->registers, state->xsave);
    load_x87_and_mxcsr(state->xsave);
    return true;
}

void cpu_unload(void)
{
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"((uint32_t){MXCSR_DEFAULT}));
}

void cpu_save(const struct cpu *cpu, struct thread_state *state)
{
    for (int i = 0; i < REAL_REGISTERS; i++)
        memcpy((char *)&state->general + FIELDS[i], &cpu->registers.general[i], sizeof(uint64_t));
    state->general.rip = cpu->ip.v;
    state->general.eflags = cpu_rflags(cpu);
}

void cpu_read_registers(const struct cpu *cpu, uint64_t words[REGISTER_WORDS])
{
    _Alignas(16) struct user_fpregs_struct legacy = {0};
    __asm__ volatile("fxsave64 %0" : "+m"(legacy));
    uint8_t *out = mempcpy(words, cpu->registers.general, REAL_REGISTERS * sizeof *words);
    out = mempcpy(out, cpu->registers.vectors, sizeof cpu->registers.vectors);
    memcpy(out, legacy.st_space, sizeof legacy.st_space);
}

// Runs from `cpu->ip`, where `exit` led, to the end of a block, which `*block` becomes. Returns as
// interpret() does.
static inline const struct uop *run_block(struct cpu *cpu, struct uop *exit, struct block **block)
{
    const struct code_page *code = memory_code(cpu->memory, cpu->ip);
    if (!code) {
        cpu->end = cpu->memory->failure;
        return NULL;
    }
    cpu->registers.general[CODE_PAGE] = code->page;
    struct block *next = block_at(cpu->blocks, exit ? exit->link : 0);
    if (__builtin_expect(next->key != block_key(code, cpu->ip), 0)) {
        if (blocks_grow(cpu, code, exit))
            return interpret(cpu, exit);
        if (!(next = blocks_find(cpu, code, exit)))
            return NULL;
    }
    *block = next;
    return next->code ? compiler_run(&cpu->blocks->compiler, next->code, cpu)
                      : interpret(cpu, next->uops);
}

static inline int64_t effort_of_leaving(struct block *block, const struct uop *exit, run_addr to)
{
    uint32_t way_out = (uint32_t)(to.v % PAGE_BYTES) << 16 | exit->offset;
    bool surprise = block->last_way_out && block->last_way_out != way_out;
    block->last_way_out = way_out;
    return (exit - block->uops) * EFFORT_PER_INSTRUCTION + (surprise ? EFFORT_PER_SURPRISE : 0);
}

enum window_end cpu_run(struct cpu *cpu, struct window_limits *limits,
                        struct taken_branch *branches, uint32_t *count)
{
    int64_t allowed = (int64_t)(limits->effort ?: effort_bound(limits->depth));
    cpu->effort_left = allowed;
    cpu->clock_at_end = 0;
    enum window_end out_of_effort = limits->effort ? END_FULL_DEPTH : END_LIMIT;
    struct taken_branch *next = branches + *count, *last = branches + limits->depth;
    enum window_end end = END_FULL_DEPTH;
    struct block *block = block_at(cpu->blocks, 0);
    for (struct uop *exit = NULL; next < last;) {
        if (cpu->effort_left <= cpu->memory->effort) {
            end = out_of_effort;
            break;
        }
        exit = (struct uop *)run_block(cpu, exit, &block);
        if (!exit) {
            end = cpu->effort_left <= 0 ? out_of_effort : cpu->end;
            break;
        }
        // A block that may yet grow is charged when it is really left.
        if (exit + 1 != &cpu->blocks->uops[cpu->blocks->used] || exit->operation != OP_CONTINUE)
            cpu->effort_left -= effort_of_leaving(block, exit, cpu->ip);
        if (exit->operation >= OP_JUMP_IF) {
            cpu->effort_left -= EFFORT_PER_BRANCH;
            run_addr from = {cpu->registers.general[CODE_PAGE] + exit->offset};
            *next++ = (struct taken_branch){from, cpu->ip};
        }
    }
    limits->effort = (uint64_t)(allowed - cpu->effort_left + cpu->memory->effort);
    *count = (uint32_t)(next - branches);
    return end;
}
