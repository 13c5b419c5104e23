#include "collector/lookahead/x86_64/cpu.h"

#include "collector/lookahead/engine/effort.h"
#include "collector/lookahead/x86_64/blocks.h"
#include "collector/lookahead/x86_64/interpret.h"
#include "collector/lookahead/x86_64/stubs.h"

#include <cpuid.h>
#include <string.h>

enum {
    USER_64_BIT_CODE = 0x33, // the kernel's segment selector
    XSAVE_PRESENT_OFFSET = 512,
    XSAVE_XMM_OFFSET = 160,
    MXCSR_DEFAULT = 0x1f80,
};

enum xsave_component {
    XSAVE_YMM_HIGH = 2,
    XSAVE_MASKS = 5,
    XSAVE_ZMM_HIGH = 6,
    XSAVE_ZMM_16_TO_31 = 7,
    XSAVE_COMPONENTS,
};

// 0 for a component that this CPU lacks.
static unsigned component_offsets[XSAVE_COMPONENTS];

#define FIELD(name) offsetof(struct user_regs_struct, name)
static const size_t FIELDS[REAL_REGISTERS] = {
    FIELD(rax), FIELD(rcx), FIELD(rdx), FIELD(rbx), FIELD(rsp), FIELD(rbp), FIELD(rsi), FIELD(rdi),
    FIELD(r8),  FIELD(r9),  FIELD(r10), FIELD(r11), FIELD(r12), FIELD(r13), FIELD(r14), FIELD(r15),
};

struct cpu *cpu_create(struct memory *memory)
{
    for (unsigned i = XSAVE_YMM_HIGH; i < XSAVE_COMPONENTS; i++) {
        unsigned size, offset, unused;
        if (__get_cpuid_count(0xd, i, &size, &offset, &unused, &unused) &&
            offset + size <= XSAVE_BYTES)
            component_offsets[i] = offset;
    }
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

// A component that is not present is all zeros.
static const uint8_t *component(const uint8_t *xsave, enum xsave_component number)
{
    static const uint8_t zeros[16 * VECTOR_BYTES];
    bool present = xsave[XSAVE_PRESENT_OFFSET] >> number & 1;
    return present && component_offsets[number] ? xsave + component_offsets[number] : zeros;
}

static void load_vectors(struct registers *registers, const uint8_t *xsave)
{
    const uint8_t *ymm = component(xsave, XSAVE_YMM_HIGH), *zmm = component(xsave, XSAVE_ZMM_HIGH);
    for (size_t i = 0; i < 16; i++) {
        memcpy(registers->vectors[i], xsave + XSAVE_XMM_OFFSET + 16 * i, 16);
        memcpy(registers->vectors[i] + 16, ymm + 16 * i, 16);
        memcpy(registers->vectors[i] + 32, zmm + 32 * i, 32);
    }
    memcpy(registers->vectors[16], component(xsave, XSAVE_ZMM_16_TO_31), (size_t)16 * VECTOR_BYTES);
    memcpy(registers->masks, component(xsave, XSAVE_MASKS), sizeof registers->masks);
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

bool cpu_load(struct cpu *cpu, const struct thread_state *state)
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
    cpu->has_shadow_stack = state->has_shadow_stack;
    cpu->window_number++;
    load_vectors(&cpu->registers, state->xsave);
    load_x87_and_mxcsr(state->xsave);
    return true;
}

void cpu_unload(struct cpu *cpu)
{
    (void)cpu;
    __asm__ volatile("fninit; ldmxcsr %0" : : "m"((uint32_t){MXCSR_DEFAULT}));
}

void cpu_save(const struct cpu *cpu, struct thread_state *state)
{
    for (int i = 0; i < REAL_REGISTERS; i++)
        memcpy((char *)&state->general + FIELDS[i], &cpu->registers.general[i], sizeof(uint64_t));
    state->general.rip = cpu->ip.v;
    state->general.eflags = cpu_rflags(cpu);
}

// The first uop to run at `cpu->ip`, or NULL with `cpu->end` set.
static inline struct uop *enter_block(struct cpu *cpu, struct uop *exit)
{
    const struct code_page *code = memory_code(cpu->memory, cpu->ip);
    if (!code) {
        cpu->end = cpu->memory->failure;
        return NULL;
    }
    cpu->registers.general[CODE_PAGE] = code->page;
    struct uop *header = &cpu->blocks->uops[exit ? exit->link : 0];
    if (__builtin_expect(header->wide != block_key(code, cpu->ip), 0)) {
        header = blocks_find(cpu, code, exit);
        if (!header || header == exit)
            return header;
    }
    cpu->effort_left -= header->last_window == cpu->window_number ? 0 : EFFORT_PER_NEW_BLOCK;
    header->last_window = cpu->window_number;
    return header + 1;
}

enum window_end cpu_run(struct cpu *cpu, struct window_limits limits, struct taken_branch *branches,
                        uint32_t *count)
{
    cpu->effort_left = (int64_t)(limits.effort ?: effort_bound(limits.depth));
    enum window_end out_of_effort = limits.effort ? END_FULL_DEPTH : END_LIMIT;
    const struct memory *memory = cpu->memory;
    struct taken_branch *next = branches + *count, *last = branches + limits.depth;
    enum window_end end = END_FULL_DEPTH;
    for (struct uop *exit = NULL; next < last;) {
        if (cpu->effort_left <= (int64_t)memory->pages_touched * EFFORT_PER_PAGE) {
            end = out_of_effort;
            break;
        }
        struct uop *first = enter_block(cpu, exit);
        exit = first ? (struct uop *)interpret(cpu, first) : NULL;
        if (!exit) {
            end = cpu->effort_left <= 0 ? out_of_effort : cpu->end;
            break;
        }
        cpu->effort_left -= (exit - first) * EFFORT_PER_INSTRUCTION;
        if (exit->operation >= OP_JUMP_IF) {
            cpu->effort_left -= EFFORT_PER_BRANCH;
            *next++ =
                (struct taken_branch){{cpu->registers.general[CODE_PAGE] + exit->offset}, cpu->ip};
        }
    }
    *count = (uint32_t)(next - branches);
    return end;
}
