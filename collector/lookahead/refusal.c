#include "collector/lookahead/refusal.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>

// LeakSanitizer traces all threads at exit, from a new child, and reports false leaks if it cannot.
// Holding the exiting thread before it makes that child is harmless, and the exiting thread is
// nearly always the main thread.
bool refusal_for_leak_check(struct task_id task, const struct layout *layout)
{
    if (!layout_has_leak_checker(layout))
        return false;
    if (task.thread != task.process)
        return true;
    AUTO_VECTOR pid_list children = {0};
    task_list_children(task, &children);
    vector_each (child, &children) {
        // That child is made with no exit signal.
        struct task_status status;
        if (task_read_status((struct task_id){*child, *child}, &status) && !status.exit_signal)
            return true;
    }
    return false;
}

enum skip refusal_explain(struct task_id task, int code)
{
    AUTO_FREE char *text = file_read_text(TASK_PATH "/status", task.process, task.thread);
    if (code == ESRCH || !text || !task_has_memory(task))
        return SKIP_NOT_RUNNING;
    const char *field = strstr(text, "\nTracerPid:");
    pid_t tracer = field ? (pid_t)strtol(field + strlen("\nTracerPid:"), NULL, 10) : 0;
    struct task_status status;
    if (tracer) {
        // The tracer may be one of our workers, or one that has just exited to release a lost hold.
        bool ours = task_read_status((struct task_id){getpid(), tracer}, &status);
        return ours || (kill(tracer, 0) && errno == ESRCH) ? SKIP_NOT_RUNNING : SKIP_TRACED;
    }
    // An exec or an exit makes ptrace fail briefly. A lasting denial also covers /proc/PID/mem.
    AUTO_CLOSE int memory = task_open_memory(task);
    return memory < 0 && (errno == EACCES || errno == EPERM) ? SKIP_NOT_PERMITTED
                                                             : SKIP_NOT_RUNNING;
}
