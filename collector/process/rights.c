#include "collector/process/rights.h"

#include "base/file.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

bool rights_has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, data) == 0 &&
           (data[capability / 32].effective >> capability % 32 & 1);
}

bool rights_under_seccomp(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

long rights_ptrace_scope(void)
{
    return file_read_number(0, "/proc/sys/kernel/yama/ptrace_scope");
}

struct error *rights_explain_no_ptrace(int code)
{
    long scope = rights_ptrace_scope();
    if (scope == 2)
        return error_new("Yama forbids ptrace (sudo sysctl kernel.yama.ptrace_scope=1 allows it)");
    if (scope > 2)
        return error_new("Yama forbids ptrace until the next boot");
    if (rights_under_seccomp())
        return error_errno(code, "ptrace is denied, perhaps by the seccomp filter in force "
                                 "(docker run --cap-add SYS_PTRACE allows it)");
    return error_errno(code, "ptrace is denied, as it is under a debugger or strace -f");
}

void rights_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
