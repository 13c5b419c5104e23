#include "tests/support/lookahead/stepper.h"

#include <Zydis/Zydis.h>
#include <sched.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

static uint64_t next_instruction(pid_t thread)
{
    return (uint64_t)ptrace(PTRACE_PEEKUSER, thread, offsetof(struct user_regs_struct, rip), 0);
}

static bool was_taken(pid_t thread, uint64_t from, uint64_t to, struct stepper_tally *tally)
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
    tally->clock_reads +=
        insn.mnemonic == ZYDIS_MNEMONIC_RDTSC || insn.mnemonic == ZYDIS_MNEMONIC_RDTSCP;
    if (insn.meta.category == ZYDIS_CATEGORY_COND_BR)
        return to != from + insn.length;
    return insn.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
           insn.meta.category == ZYDIS_CATEGORY_CALL || insn.meta.category == ZYDIS_CATEGORY_RET;
}

void stepper_share_cpu(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
}

bool stepper_next_branch(pid_t thread, struct branch *branch, struct stepper_tally *tally)
{
    for (uint64_t from = next_instruction(thread), to;; from = to) {
        int status;
        if (ptrace(PTRACE_SINGLESTEP, thread, 0, 0) < 0 ||
            waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status) ||
            WSTOPSIG(status) != SIGTRAP)
            return false;
        to = next_instruction(thread);
        if (was_taken(thread, from, to, tally)) {
            *branch = (struct branch){{from}, {to}, 0};
            return true;
        }
    }
}
