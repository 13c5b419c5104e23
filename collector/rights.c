#include "collector/rights.h"

#include "base/file.h"

#include <linux/capability.h>
#include <sys/prctl.h>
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
