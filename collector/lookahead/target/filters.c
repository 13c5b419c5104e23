#include "collector/lookahead/target/filters.h"

#include "base/memory.h"
#include "collector/lookahead/arch/arch.h"
#include "collector/process/rights.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

bool filters_are_readable(void)
{
    return rights_has_capability(CAP_SYS_ADMIN) && !rights_under_seccomp();
}

// False unless the filter allows the call whatever its arguments and its caller.
static bool filter_allows_restart(const struct sock_filter *code, size_t length)
{
    uint32_t value = 0;
    for (size_t at = 0; at < length; at++) {
        struct sock_filter step = code[at];
        switch (step.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (step.k == offsetof(struct seccomp_data, nr))
                value = SYS_restart_syscall;
            else if (step.k == offsetof(struct seccomp_data, arch))
                value = SECCOMP_ARCHITECTURE;
            else
                return false;
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += value == step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += value > step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += value >= step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += value & step.k ? step.jt : step.jf;
            break;
        case BPF_RET | BPF_K:
            return (step.k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW;
        default:
            // libseccomp needs no other instruction to tell calls apart by number.
            return false;
        }
    }
    return false;
}

bool filters_allow_restart(pid_t thread, long count)
{
    AUTO_FREE struct sock_filter *code = xcalloc(BPF_MAXINSNS, sizeof *code);
    for (long index = 0; index < count; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, index, code);
        if (length <= 0 || !filter_allows_restart(code, (size_t)length))
            return false;
    }
    // Older kernels do not say how many there are.
    return ptrace(PTRACE_SECCOMP_GET_FILTER, thread, count, NULL) < 0;
}
