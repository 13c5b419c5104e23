#include "tests/support/lookahead/machine.h"

#include "collector/lookahead/arch/regsets.h"
#include "tests/support/check.h"

#include <elf.h>
#include <inttypes.h>

#define BRANCH_TO_ITSELF 0x14000000U

uint64_t machine_next_instruction(pid_t thread)
{
    struct user_regs_struct registers = {0};
    regsets_read(thread, NT_PRSTATUS, &registers, sizeof registers);
    return registers.pc;
}

// Only a branch leads elsewhere, but one that always jumps may also lead to the next instruction.
bool machine_was_taken(pid_t thread, uint64_t from, uint64_t to, struct stepper_tally *tally)
{
    uint64_t pair = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread, from & -UINT64_C(8), 0);
    uint32_t word = (uint32_t)(pair >> from % 8 * 8);
    // The first step from the edge of a system call only leaves the call.
    if (to == from && word != BRANCH_TO_ITSELF)
        return false;
    bool reads_counter = (word & 0xffffff60) == 0xd53be040;
    bool stores_exclusive = (word & 0x3fe00000) == 0x08000000 || (word & 0xbfe00000) == 0x88200000;
    bool always_jumps = (word & 0x7c000000) == 0x14000000 || (word & 0xfe000000) == 0xd6000000;
    tally->calls += is_svc(word);
    tally->spoilt += reads_counter || stores_exclusive;
    return always_jumps || (to != from + INSTRUCTION_BYTES && !is_svc(word));
}

void machine_set_stack(struct thread_state *state, uint64_t address)
{
    state->general.registers.sp = address;
}

void machine_write_state(pid_t thread, struct thread_state *state, uint64_t address)
{
    struct user_regs_struct *registers = &state->general.registers;
    registers->pc = address;
    require(regsets_write(thread, NT_PRSTATUS, registers, sizeof *registers) &&
            regsets_write(thread, NT_ARM_TLS, &state->thread_pointer, sizeof(uint64_t)));
    if (state->sve.flags & SVE_IS_LIVE) {
        // A last predicate register, FFR, and then FPSR and FPCR follow those that we keep.
        static struct {
            struct sve_registers sve;
            uint8_t rest[LONGEST_VECTOR];
        } whole;
        whole.sve = state->sve;
        size_t length = state->sve.vector_bytes, end = 34 * length;
        uint8_t *bytes = (uint8_t *)&whole + offsetof(struct sve_registers, bytes);
        memset(bytes + end, 0, LONGEST_VECTOR);
        end = (end + length / 8 + 15) / 16 * 16;
        memcpy(bytes + end, &state->neon.fpsr, 2 * sizeof state->neon.fpsr);
        require(regsets_write(thread, NT_ARM_SVE, &whole,
                              offsetof(struct sve_registers, bytes) + end + 16));
    } else {
        // Without this, the kernel may keep the upper halves that the thread had.
        struct sve_registers none = {.vector_bytes = state->sve.vector_bytes};
        regsets_write(thread, NT_ARM_SVE, &none, offsetof(struct sve_registers, bytes));
        require(regsets_write(thread, NT_PRFPREG, &state->neon, sizeof state->neon));
    }
}

char *machine_compare_registers(const struct thread_state *after, const struct thread_state *real)
{
    const struct user_regs_struct *ours = &after->general.registers,
                                  *theirs = &real->general.registers;
    for (int i = 0; i <= LINK_REGISTER; i++) {
        uint64_t foreseen = ours->regs[i], found = theirs->regs[i];
        // A return address has our signature in place of its own.
        bool is_signed =
            (foreseen & after->signature_bits) == (after->signature_bits & -after->signature_bits);
        if ((foreseen ^ found) & ~(is_signed ? after->signature_bits : 0))
            return xasprintf("x%d: foresaw %" PRIx64 ", but it is %" PRIx64, i, foreseen, found);
    }
    if (ours->sp != theirs->sp || ours->pc != theirs->pc)
        return xasprintf("foresaw sp %llx and pc %llx, but they are %llx and %llx", ours->sp,
                         ours->pc, theirs->sp, theirs->pc);
    return (ours->pstate ^ theirs->pstate) >> 28 & 15 ? xstrdup("the flags differ") : NULL;
}
