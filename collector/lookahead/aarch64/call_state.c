#include "collector/lookahead/aarch64/call_state.h"

#include "base/memory.h"
#include "base/task.h"
#include "collector/lookahead/aarch64/signal_frame.h"
#include "collector/lookahead/arch/regsets.h"
#include "collector/lookahead/ptrace/remote.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>

enum {
    CALL_EDGE_CODE = SIGTRAP | 0x80,
};

bool call_state_is_at_edge(pid_t thread)
{
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, thread, 0, &info) == 0 && info.si_signo == SIGTRAP &&
           info.si_code == CALL_EDGE_CODE;
}

void call_state_set_number(pid_t thread, int32_t number)
{
    regsets_write(thread, NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

static bool has_svc_at(pid_t thread, uint64_t address)
{
    // Unlike process_vm_readv(), this reads code that is only executable.
    uint64_t pair = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread, address & -UINT64_C(8), 0);
    return is_svc((uint32_t)(pair >> address % 8 * 8));
}

// The kernel keeps it, and PTRACE_GET_SYSCALL_INFO gives it at a stop that is labelled as
// seccomp's. /proc would need the number put back, which in newer kernels overwrites it.
static bool read_first_argument(pid_t thread, uint64_t *argument)
{
    siginfo_t real, label = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GETSIGINFO, thread, 0, &real) < 0 ||
        ptrace(PTRACE_SETSIGINFO, thread, 0, &label) < 0)
        return false;
    ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof info, &info);
    ptrace(PTRACE_SETSIGINFO, thread, 0, &real);
    *argument = info.seccomp.args[0];
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

// In instructions; 0 unless it is a direct jump.
static int64_t distance_of_jump(uint32_t word)
{
    if ((word & 0xfc000000) == 0x14000000)
        return (int32_t)(word << 6) >> 6;
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return (int32_t)(word << 8) >> 13;
    return (word & 0x7e000000) == 0x36000000 ? (int32_t)(word << 13) >> 18 : 0;
}

// Where a call is inlined, the code may jump over it.
static bool may_be_jumped_to(pid_t thread, uint64_t address)
{
    for (uint64_t page = page_of(address) - PAGE_BYTES; page <= address + PAGE_BYTES;
         page += PAGE_BYTES) {
        uint32_t words[PAGE_BYTES / INSTRUCTION_BYTES];
        if (!remote_read(thread, (run_addr){page}, words, sizeof words))
            continue;
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            int64_t distance = distance_of_jump(words[i]);
            if (distance && page + (i + (uint64_t)distance) * INSTRUCTION_BYTES == address)
                return true;
        }
    }
    return false;
}

static struct call_state read_after_call(pid_t thread, const struct user_regs_struct *registers,
                                         struct call_state call)
{
    struct task_signals signals;
    if (!task_read_signals((struct task_id){thread, thread}, &signals) ||
        signal_frame_is_below(thread, registers))
        return (struct call_state){0};
    call.is_doubtful =
        !read_first_argument(thread, &call.first_argument) ||
        signal_frame_may_be_elsewhere(thread, signals.handled, call.first_argument) ||
        may_be_jumped_to(thread, registers->pc);
    return call;
}

static struct call_state read_at_edge(pid_t thread, const struct user_regs_struct *registers,
                                      struct call_state call)
{
    call.hides_x7 = true;
    // After rt_sigreturn it is -1.
    call.exists = regsets_read(thread, NT_ARM_SYSTEM_CALL, &call.number, sizeof call.number) &&
                  call.number >= 0;
    bool is_entering = !registers->regs[7];
    if (is_entering)
        call.result = -ENOSYS;
    else if (call.exists)
        call.is_doubtful = !read_first_argument(thread, &call.first_argument);
    return call;
}

struct call_state call_state_read(pid_t thread, const struct user_regs_struct *registers)
{
    struct call_state call = {.exists = true,
                              .number = (int32_t)registers->regs[CALL_NUMBER_REGISTER],
                              .instruction = {registers->pc - INSTRUCTION_BYTES},
                              .first_argument = registers->regs[0],
                              .result = (long)registers->regs[0]};
    if (call_state_is_at_edge(thread))
        return read_at_edge(thread, registers, call);
    if (call.number < 0)
        return (struct call_state){0};
    if (has_svc_at(thread, registers->pc)) {
        call.instruction.v = registers->pc;
        call.result = RESTART_UNSEEN;
        return call;
    }
    return has_svc_at(thread, call.instruction.v) ? read_after_call(thread, registers, call)
                                                  : (struct call_state){0};
}
