#include "collector/lookahead/target/signals.h"

#include "base/file.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    LOOK_LIMIT = 8,
    // The kernel also shows the mask of a wait for some microseconds while the thread runs.
    GOOD_LOOKS_WANTED = 2,
    NAP_NS = 50 * 1000,
};

// CAP_KILL does not count here, nor does being root in a user namespace.
static bool may_signal(uid_t owner)
{
    if (owner == getuid() || owner == geteuid())
        return true;
    AUTO_FREE char *map = geteuid() ? NULL : file_read_text("/proc/self/uid_map");
    char *rest;
    return map && strtoul(map, &rest, 10) == 0 && strtoul(rest, NULL, 10) == 0;
}

// While a thread is in sigtimedwait, /proc shows the awaited signals as unblocked.
static bool waits_for_signals(struct task_id task)
{
    AUTO_FREE char *call = file_read_text(TASK_PATH "/syscall", task.process, task.thread);
    return call && strtol(call, NULL, 10) == SYS_rt_sigtimedwait;
}

signal_set signals_unused(struct task_id task, const struct task_signals *signals)
{
    if (!may_signal(signals->owner) || (!signals->is_running && waits_for_signals(task)))
        return 0;
    return ~(signals->blocked | signals->handled);
}

signal_set signals_unused_now(struct task_id task)
{
    struct task_signals signals;
    return task_read_signals(task, &signals) ? signals_unused(task, &signals) : 0;
}

static uint64_t switches_of(const struct task_signals *signals)
{
    return signals->sleeps + signals->preemptions;
}

// False if, at `now`, the thread may have just woken and be waiting for a CPU, when /proc still
// shows the mask of its wait. `turns` was read just before `now`.
static bool has_not_just_woken(const struct task_signals *before, uint64_t turns,
                               const struct task_signals *now)
{
    bool is_on_a_cpu = turns > switches_of(now);
    if (!now->sleeps || is_on_a_cpu)
        return true;
    bool has_run_since = turns > switches_of(before);
    bool stayed_asleep = !before->is_running && !now->is_running;
    return now->sleeps == before->sleeps && (has_run_since || stayed_asleep);
}

signal_set signals_surely_unused(struct task_id task)
{
    signal_set unused = ~(signal_set)0;
    struct task_signals before = {0}, now;
    for (int looks = 0, good_looks = 0; looks < LOOK_LIMIT; looks++, before = now) {
        uint64_t turns = task_read_times(task).turns;
        if (!task_read_signals(task, &now))
            return 0;
        unused &= signals_unused(task, &now);
        if (!has_not_just_woken(&before, turns, &now))
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        else if (++good_looks == GOOD_LOOKS_WANTED)
            return unused;
    }
    return 0;
}

signal_set signals_unblocked_in_stop(struct task_id task)
{
    signal_set blocked;
    return ptrace(PTRACE_GETSIGMASK, task.thread, sizeof blocked, &blocked) == 0 ? ~blocked : 0;
}

// SIGURG and SIGWINCH are only hints, so programs tolerate spurious ones.
int signals_choose(signal_set unused)
{
    if (unused & signal_bit(SIGURG))
        return SIGURG;
    return unused & signal_bit(SIGWINCH) ? SIGWINCH : 0;
}
