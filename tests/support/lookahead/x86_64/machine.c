#include "tests/support/lookahead/machine.h"

#include "tests/support/check.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

uint64_t machine_next_instruction(pid_t thread)
{
    return (uint64_t)ptrace(PTRACE_PEEKUSER, thread, offsetof(struct user_regs_struct, rip), 0);
}

bool machine_was_taken(pid_t thread, uint64_t from, uint64_t to, struct stepper_tally *tally)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ssize_t size = process_vm_readv(thread, &(struct iovec){bytes, sizeof bytes}, 1,
                                    &(struct iovec){(void *)from, sizeof bytes}, 1, 0);
    ZydisDecoder decoder;
    ZydisDecodedInstruction insn;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (size <= 0 ||
        ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, (size_t)size, &insn)))
        return false;
    tally->calls += insn.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
    tally->spoilt +=
        insn.mnemonic == ZYDIS_MNEMONIC_RDTSC || insn.mnemonic == ZYDIS_MNEMONIC_RDTSCP;
    if (insn.meta.category == ZYDIS_CATEGORY_COND_BR)
        return to != from + insn.length;
    return insn.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
           insn.meta.category == ZYDIS_CATEGORY_CALL || insn.meta.category == ZYDIS_CATEGORY_RET;
}

void machine_set_stack(struct thread_state *state, uint64_t address)
{
    state->general.rsp = address;
}

void machine_write_state(pid_t thread, struct thread_state *state, uint64_t address)
{
    state->general.rip = address;
    // The kernel takes only a whole XSAVE area, which may go on past ours.
    static uint8_t xsave[16384];
    struct iovec whole = {xsave, sizeof xsave};
    require(ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &whole) == 0);
    memcpy(xsave, state->xsave, XSAVE_BYTES);
    require(ptrace(PTRACE_SETREGSET, thread, NT_X86_XSTATE, &whole) == 0 &&
            ptrace(PTRACE_SETREGS, thread, 0, &state->general) == 0);
}

char *machine_compare_registers(const struct thread_state *after, const struct thread_state *real)
{
    uint64_t ours[sizeof real->general / 8], theirs[COUNT_OF(ours)];
    struct user_regs_struct foreseen = after->general;
    // Some flags are undefined after some instructions; those that matter show in the branches.
    foreseen.eflags = real->general.eflags;
    foreseen.orig_rax = real->general.orig_rax;
    memcpy(ours, &foreseen, sizeof ours);
    memcpy(theirs, &real->general, sizeof theirs);
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        if (ours[i] != theirs[i])
            return xasprintf("word %zu of user_regs_struct: foresaw %" PRIx64
                             ", but it is %" PRIx64,
                             i, ours[i], theirs[i]);
    }
    return NULL;
}
