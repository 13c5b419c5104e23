#include "collector/lookahead/aarch64/cpu.h"

#include "collector/lookahead/aarch64/stubs.h"
#include "collector/lookahead/pages/arena.h"
#include "collector/lookahead/window/effort.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

#define FLAGS_MASK (UINT64_C(15) << FLAGS_SHIFT)

static handler *handlers[1 << (32 - DISPATCH_SHIFT)];

static enum step run_undefined(struct cpu *cpu, uint32_t word)
{
    bool is_udf = word >> 16 == 0;
    return cpu_end(cpu, is_udf ? END_FAULT : END_UNSUPPORTED);
}

static handler *handler_for(uint32_t word)
{
    static const struct encoding *const lists[] = {
        INTEGER_ENCODINGS, CONTROL_ENCODINGS,   SYSTEM_ENCODINGS, LOAD_ENCODINGS,
        ATOMIC_ENCODINGS,  STRUCTURE_ENCODINGS, SVE_ENCODINGS,    NULL};
    for (const struct encoding *const *list = lists; *list; list++) {
        for (const struct encoding *encoding = *list; encoding->run; encoding++) {
            if ((word & encoding->mask) == encoding->value)
                return encoding->run;
        }
    }
    bool is_float_or_neon = field(word, 25, 3) == 7;
    return is_float_or_neon ? stubs_run : run_undefined;
}

struct cpu *cpu_create(struct memory *memory)
{
    for (uint32_t i = 0; i < sizeof handlers / sizeof *handlers; i++)
        handlers[i] = handler_for(i << DISPATCH_SHIFT);
    struct cpu *cpu = arena_reserve(sizeof *cpu);
    struct stubs *stubs = cpu ? stubs_create() : NULL;
    if (!stubs)
        return NULL;
    int length = prctl(PR_SVE_GET_VL);
    *cpu = (struct cpu){.memory = memory,
                        .vector_bytes = length > 0 ? length & PR_SVE_VL_LEN_MASK : NEON_BYTES,
                        .features = getauxval(AT_HWCAP),
                        .stubs = stubs};
    return cpu;
}

bool cpu_prepare(struct cpu *cpu)
{
    return stubs_prepare(cpu->stubs);
}

void cpu_forget(struct cpu *cpu)
{
    stubs_forget(cpu->stubs);
}

static size_t all_vectors(const struct cpu *cpu)
{
    return (size_t)VECTOR_REGISTERS * cpu->vector_bytes;
}

static size_t all_predicates(const struct cpu *cpu)
{
    return (size_t)PREDICATE_REGISTERS * cpu->vector_bytes / 8;
}

static void load_vectors(struct cpu *cpu, const struct thread_state *state)
{
    cpu->has_sve = state->sve.vector_bytes == cpu->vector_bytes;
    if (cpu->has_sve && state->sve.flags & SVE_IS_LIVE) {
        memcpy(cpu->registers.vectors, state->sve.bytes, all_vectors(cpu));
        memcpy(cpu->registers.predicates, state->sve.bytes + all_vectors(cpu), all_predicates(cpu));
        return;
    }
    for (unsigned i = 0; i < VECTOR_REGISTERS; i++)
        cpu_set_vector(cpu, i, &state->neon.vregs[i], NEON_BYTES);
    memset(cpu->registers.predicates, 0, all_predicates(cpu));
}

static void set_float_state(uint64_t control, uint64_t status)
{
    __asm__ volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(control), "r"(status));
}

bool cpu_load(struct cpu *cpu, const struct thread_state *state, uint32_t cpu_number)
{
    (void)cpu_number;
    if (!state->is_modelled)
        return false;
    const struct user_regs_struct *registers = &state->general.registers;
    memcpy(cpu->registers.general, registers->regs, sizeof registers->regs);
    cpu->registers.general[SP_OR_ZERO] = registers->sp;
    cpu->registers.flags = registers->pstate & FLAGS_MASK;
    cpu->ip.v = registers->pc;
    cpu->has_control_stack = state->has_control_stack;
    cpu->thread_pointer = state->thread_pointer;
    cpu->signature_bits = state->signature_bits;
    cpu->signature = state->signs ? state->signature_bits & -state->signature_bits : 0;
    cpu->monitor.size = 0; // as the return from the stop leaves it
    load_vectors(cpu, state);
    set_float_state(state->neon.fpcr, state->neon.fpsr);
    return true;
}

void cpu_unload(void)
{
    set_float_state(0, 0);
}

void cpu_save(const struct cpu *cpu, struct thread_state *state)
{
    struct user_regs_struct *registers = &state->general.registers;
    memcpy(registers->regs, cpu->registers.general, sizeof registers->regs);
    registers->sp = cpu->registers.general[SP_OR_ZERO];
    registers->pc = cpu->ip.v;
    registers->pstate = (registers->pstate & ~FLAGS_MASK) | cpu->registers.flags;
}

void cpu_read_registers(const struct cpu *cpu, uint64_t words[REGISTER_WORDS])
{
    memset(words, 0, REGISTER_WORDS * sizeof *words);
    uint8_t *out = mempcpy(words, cpu->registers.general, sizeof cpu->registers.general);
    out = mempcpy(out, cpu->registers.vectors, all_vectors(cpu));
    memcpy(out, cpu->registers.predicates, all_predicates(cpu));
}

// Runs up to a taken branch, at which `cpu->ip` stays, or to the end of the page.
static inline enum step run_block(struct cpu *cpu)
{
    if (cpu->ip.v % INSTRUCTION_BYTES)
        return cpu_end(cpu, END_FAULT);
    const struct code_page *code = memory_code(cpu->memory, cpu->ip);
    if (!code)
        return cpu_end(cpu, cpu->memory->failure);
    const uint8_t *page = code->bytes;
    uint64_t ip = cpu->ip.v;
    do {
        uint32_t word;
        memcpy(&word, page + ip % PAGE_BYTES, sizeof word);
        enum step step = handlers[word >> DISPATCH_SHIFT](cpu, word);
        if (step != STEP_NEXT)
            return step;
        cpu->ip.v = ip += INSTRUCTION_BYTES;
    } while (ip % PAGE_BYTES);
    return STEP_NEXT;
}

static inline int64_t effort_of_leaving(struct cpu *cpu, run_addr start)
{
    uint32_t *last = &cpu->last_ways_out[start.v / INSTRUCTION_BYTES % WAYS_OUT];
    uint32_t way_out = (uint32_t)(cpu->target.v << 16 ^ cpu->ip.v);
    bool surprise = *last && *last != way_out;
    *last = way_out;
    return EFFORT_PER_BRANCH + (surprise ? EFFORT_PER_SURPRISE : 0);
}

enum window_end cpu_run(struct cpu *cpu, struct window_limits *limits,
                        struct taken_branch *branches, uint32_t *count)
{
    int64_t allowed = (int64_t)(limits->effort ?: effort_bound(limits->depth));
    cpu->effort_left = allowed;
    cpu->clock_at_end = 0;
    struct taken_branch *next = branches + *count, *last = branches + limits->depth;
    enum window_end end = END_FULL_DEPTH;
    while (next < last) {
        if (cpu->effort_left <= cpu->memory->effort) {
            end = limits->effort ? END_FULL_DEPTH : END_LIMIT;
            break;
        }
        run_addr start = cpu->ip;
        enum step step = run_block(cpu);
        cpu->effort_left -=
            (int64_t)(cpu->ip.v - start.v) / INSTRUCTION_BYTES * EFFORT_PER_INSTRUCTION;
        if (step == STEP_END) {
            end = cpu->end;
            break;
        }
        if (step == STEP_TAKEN) {
            cpu->effort_left -= effort_of_leaving(cpu, start);
            *next++ = (struct taken_branch){cpu->ip, cpu->target};
            cpu->ip = cpu->target;
        }
    }
    limits->effort = (uint64_t)(allowed - cpu->effort_left + cpu->memory->effort);
    *count = (uint32_t)(next - branches);
    return end;
}
