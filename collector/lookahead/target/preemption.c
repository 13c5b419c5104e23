#include "collector/lookahead/target/preemption.h"

#include "base/clock.h"
#include "base/u64_map.h"

#include <sched.h>
#include <unistd.h>

enum {
    SETTLING_NS = 40 * 1000, // for the thread to get its CPU back from us
    FIRST_NAP_NS = 100 * 1000,
};

static uint64_t count_preemptions(struct task_id task)
{
    struct task_signals signals;
    return task_read_signals(task, &signals) ? signals.preemptions : 0;
}

static bool move_to(int cpu, const cpu_set_t *allowed)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    return CPU_ISSET((size_t)cpu, allowed) && sched_setaffinity(0, sizeof only, &only) == 0;
}

bool preemption_await(struct task_id task, uint64_t burst_ns, uint64_t patience_ns,
                      const atomic_bool *cancelled)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(getpid(), sizeof allowed, &allowed);
    uint64_t since = monotonic_ns(), spread = burst_ns < FIRST_NAP_NS ? burst_ns : FIRST_NAP_NS;
    struct task_status status;
    if (!task_read_status(task, &status))
        return false;
    while (!task_has_ended(&status) && !*cancelled && monotonic_ns() - since < patience_ns) {
        int cpu = status.cpu;
        bool beside_it = move_to(cpu, &allowed);
        uint64_t before = count_preemptions(task);
        uint64_t nap = SETTLING_NS + hash_u64(monotonic_ns()) % spread;
        nanosleep(&(struct timespec){.tv_nsec = (long)nap}, NULL);
        if (!task_read_status(task, &status))
            return false;
        // A thread that has just woken is runnable too, but still in the call that it slept in.
        if (status.state == 'R' &&
            (!beside_it || (status.cpu == cpu && count_preemptions(task) != before)))
            return true;
        // Looking more often than once a burst would always catch it at a burst's start.
        spread = 2 * burst_ns;
    }
    return false;
}
