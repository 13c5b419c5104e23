#include "collector/lookahead/pinning.h"

static size_t choose(const cpu_set_t *allowed, size_t ours, size_t theirs, bool same)
{
    if (same)
        return CPU_ISSET(theirs, allowed) ? theirs : ours;
    for (size_t step = 0; step < CPU_SETSIZE; step++) {
        size_t cpu = (ours + step) % CPU_SETSIZE;
        if (cpu != theirs && CPU_ISSET(cpu, allowed))
            return cpu;
    }
    return ours;
}

struct pinning pinning_begin(pid_t sandbox, int threads_cpu, bool same)
{
    struct pinning pinning = {0};
    int ours = sched_getcpu();
    if (ours < 0 || sched_getaffinity(0, sizeof pinning.allowed, &pinning.allowed) < 0)
        return pinning;
    size_t cpu = choose(&pinning.allowed, (size_t)ours, (size_t)threads_cpu, same);
    CPU_SET(cpu, &pinning.chosen);
    sched_setaffinity(sandbox, sizeof pinning.chosen, &pinning.chosen);
    pinning.pinned = sched_setaffinity(0, sizeof pinning.chosen, &pinning.chosen) == 0;
    return pinning;
}

void pinning_return(const struct pinning *pinning)
{
    if (pinning->pinned)
        sched_setaffinity(0, sizeof pinning->chosen, &pinning->chosen);
}

void pinning_end(const struct pinning *pinning)
{
    if (pinning->pinned)
        sched_setaffinity(0, sizeof pinning->allowed, &pinning->allowed);
}
