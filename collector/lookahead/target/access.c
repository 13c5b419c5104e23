#include "collector/lookahead/target/access.h"

#include "collector/lookahead/ptrace/hold.h"
#include "collector/process/rights.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ptrace.h>

static struct error *check_command(pid_t pid)
{
    struct task_id task = {pid, pid};
    struct hold hold;
    int code = hold_begin(&hold, task, NULL);
    if (code)
        return rights_explain_no_ptrace(code);
    hold_end(&hold);
    AUTO_CLOSE int memory = task_open_memory(task);
    if (memory < 0)
        return error_errno(errno, "cannot open " TASK_PATH "/mem (mount /proc)", pid, pid);
    AUTO_VECTOR pid_list children = {0};
    task_list_children((struct task_id){getpid(), getpid()}, &children);
    vector_each (child, &children) {
        if (*child == pid)
            return NULL;
    }
    return error_new("/proc does not list our children (it must be this pid namespace's, from a "
                     "kernel with CONFIG_PROC_CHILDREN)");
}

static struct error *check_process(pid_t pid)
{
    struct task_id task = task_alive_in(pid);
    AUTO_CLOSE int memory = task_open_memory(task);
    if (memory >= 0 || (errno != EACCES && errno != EPERM))
        return NULL;
    long scope = rights_ptrace_scope();
    if (scope > 1)
        return rights_explain_no_ptrace(errno);
    return error_new("process %d is another user's, or not dumpable%s (run as root)", pid,
                     scope ? ", or Yama's ptrace_scope of 1 guards it" : "");
}

struct error *access_check(const struct target *target)
{
    if (target->kind == TARGET_COMMAND)
        return check_command(target->named.items[0].pid);
    // Pid 0 does not exist, so any error but ESRCH means that ptrace itself is filtered.
    if (ptrace(PTRACE_SEIZE, 0, 0, 0) < 0 && errno != ESRCH)
        return rights_explain_no_ptrace(errno);
    if (rights_ptrace_scope() > 2)
        return rights_explain_no_ptrace(EPERM);
    if (target->kind == TARGET_MACHINE && !rights_has_capability(CAP_SYS_PTRACE))
        return error_new("tracing all processes needs CAP_SYS_PTRACE (run as root)");
    AUTO_VECTOR pid_list processes = {0};
    if (target_is_by_cgroup(target))
        target_list(target, &processes);
    vector_each (process, &target->named)
        vector_push(&processes, process->pid);
    vector_each (process, &processes)
        TRY(check_process(*process));
    return NULL;
}
