#include "collector/lookahead/parent.h"

#include "base/clock.h"
#include "base/file.h"
#include "collector/lookahead/target/filters.h"

#include <signal.h>
#include <unistd.h>

// A container or a service has one cgroup, and gives all its processes the same filters.
static bool are_ours(struct task_id task, long filters)
{
    struct task_signals ours;
    if (!task_read_signals((struct task_id){getpid(), getpid()}, &ours) ||
        ours.seccomp_filters < filters)
        return false;
    AUTO_FREE char *our_cgroup = file_read_text("/proc/self/cgroup");
    AUTO_FREE char *its_cgroup = file_read_text("/proc/%d/cgroup", task.process);
    return strcmp(our_cgroup ?: "", its_cgroup ?: "") == 0;
}

// The thread's number of seccomp filters if it is vulnerable (see parent.h), or else 0.
static long feared_filters(struct task_id task, const struct process_history *history)
{
    struct task_signals its;
    struct task_status status;
    if (!task_read_signals(task, &its) || !its.seccomp_filters ||
        !(its.ignored & signal_bit(SIGCHLD)))
        return 0;
    if (history->filters_read == its.seccomp_filters && history->filters_allow_restart)
        return 0;
    if (!task_read_status(task, &status) || status.threads == 1)
        return 0;
    return are_ours(task, its.seccomp_filters) ? 0 : its.seccomp_filters;
}

bool parent_is_vulnerable(struct task_id task, const struct process_history *history)
{
    return feared_filters(task, history);
}

bool parent_has_stricter_sibling(struct task_id task, const struct task_signals *signals)
{
    AUTO_VECTOR pid_list children = {0}, threads = {0};
    if (signals->ignored & signal_bit(SIGCHLD))
        task_list_children(task, &children);
    if (children.count)
        task_list_threads(task.process, &threads);
    vector_each (thread, &threads) {
        struct task_signals theirs;
        if (task_read_signals((struct task_id){task.process, *thread}, &theirs) &&
            theirs.seccomp_filters > signals->seccomp_filters)
            return true;
    }
    return false;
}

static bool can_learn_more(long filters, const struct process_history *history)
{
    return history->filters_read != filters && filters_are_readable();
}

static bool is_a_second_old(pid_t process)
{
    uint64_t ticks_a_second = (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t now = clock_ns(CLOCK_BOOTTIME) / (NS_PER_SECOND / ticks_a_second);
    struct task_status status;
    return task_read_status((struct task_id){process, process}, &status) &&
           status.born + ticks_a_second <= now;
}

bool parent_may_be_stopped(struct task_id task, const struct process_history *history)
{
    AUTO_VECTOR pid_list children = {0};
    task_list_children(task, &children);
    long filters = children.count ? feared_filters(task, history) : 0;
    if (!filters)
        return true;
    if (!can_learn_more(filters, history))
        return false;
    vector_each (child, &children) {
        if (!is_a_second_old(*child))
            return false;
    }
    return true;
}

bool parent_may_stay_stopped(struct task_id task, struct process_history *history)
{
    AUTO_VECTOR pid_list children = {0};
    task_list_children(task, &children);
    return !children.count || parent_may_have_children(task, history);
}

bool parent_may_have_children(struct task_id task, struct process_history *history)
{
    long filters = feared_filters(task, history);
    if (!filters)
        return true;
    if (!can_learn_more(filters, history))
        return false;
    history->filters_read = filters;
    history->filters_allow_restart = filters_allow_restart(task.thread, filters);
    return history->filters_allow_restart;
}
