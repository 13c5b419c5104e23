#include "collector/lookahead/target/signals.h"

#include "base/file.h"

#include <signal.h>
#include <sys/syscall.h>

static const char *field(const char *status, const char *label)
{
    const char *at = strstr(status, label);
    return at ? at + strlen(label) : "";
}

// CAP_KILL does not count here, nor does being root in a user namespace.
static bool may_signal(const char *status)
{
    char *rest;
    uid_t real = (uid_t)strtoul(field(status, "\nUid:"), &rest, 10);
    if (real == getuid() || real == geteuid())
        return true;
    AUTO_FREE char *map = geteuid() ? NULL : file_read_text("/proc/self/uid_map");
    return map && strtoul(map, &rest, 10) == 0 && strtoul(rest, NULL, 10) == 0;
}

// The signals that it waits for show as unblocked meanwhile.
static bool waits_for_signals(struct task_id task)
{
    AUTO_FREE char *call = file_read_text(TASK_PATH "/syscall", task.process, task.thread);
    return call && strtol(call, NULL, 10) == SYS_rt_sigtimedwait;
}

signal_set signals_unused_by(struct task_id task)
{
    AUTO_FREE char *status = file_read_text(TASK_PATH "/status", task.process, task.thread);
    if (!status || !may_signal(status) ||
        (*field(status, "\nState:\t") != 'R' && waits_for_signals(task)))
        return 0;
    return ~(strtoull(field(status, "\nSigBlk:"), NULL, 16) |
             strtoull(field(status, "\nSigCgt:"), NULL, 16));
}

// Both say only that something may be worth a look, so programs put up with stray ones.
int signals_choose(signal_set unused)
{
    return unused >> (SIGURG - 1) & 1 ? SIGURG : unused >> (SIGWINCH - 1) & 1 ? SIGWINCH : 0;
}
