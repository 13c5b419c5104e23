// What an attempt at a window costs the program.
#include "collector/lookahead/probe.h"

// What we cannot time, as tools/bench finds it: the ways into and out of the stop, and the caches
// that the thread finds colder the longer it was away.
enum {
    UNSEEN_NS = 30 * 1000,
    UNSEEN_PERCENT = 8,
    SIBLING_PERCENT = 33, // a thread's slowdown while we run on its sibling hyperthread
};

uint64_t cost_of(const struct capture *capture, uint64_t our_cpu_ns, double cpu_share,
                 enum load load)
{
    uint64_t cost = capture->stopped_ns;
    // With no CPU to spare, all our work is taken from the program, and the thread would have spent
    // a part of the stop waiting anyway.
    uint64_t lost = (uint64_t)((double)capture->stopped_ns * cpu_share);
    if (capture->shared_cpu)
        cost = our_cpu_ns > lost ? our_cpu_ns : lost;
    else if (load == LOAD_FULL)
        cost = our_cpu_ns + lost;
    else if (load == LOAD_HALF && our_cpu_ns > cost)
        cost += (our_cpu_ns - cost) * SIBLING_PERCENT / 100;
    return capture->stops ? cost + cost * UNSEEN_PERCENT / 100 + UNSEEN_NS : cost;
}
