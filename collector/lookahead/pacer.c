#include "collector/lookahead/pacer.h"

#include "base/random.h"

#include <math.h>

enum {
    USUAL_EFFORT = 256000, // some 10,000 branches; docs/figures.md has the reasons
    DEEPEST = 32768,
    FIRST_GUESS_NS = 1000 * 1000,
    FIRST_GUESS_WEIGHT = 1,
    MEMORY = 128,      // windows over which the cost is averaged
    YIELD_MEMORY = 16, // attempts
    REPAYMENT = 12,    // attempts over which a debt is paid off
    SMALLEST = 64,     // the first windows shrink by up to this
    LEAST_YIELD_PERCENT = 20,
};

void pacer_init(struct pacer *pacer, double overhead, uint32_t depth, uint64_t seed)
{
    *pacer = (struct pacer){overhead, depth, seed, .mean_cost = FIRST_GUESS_NS, .yield = 1};
}

struct pace pacer_next(struct pacer *pacer)
{
    double cost = pacer->mean_cost * fmax(pacer->yield, LEAST_YIELD_PERCENT / 100.0);
    double interval = fmin(fmax(cost + pacer->debt / REPAYMENT, cost / 2), pacer->mean_cost * 4) /
                      pacer->overhead;
    // The first windows come sooner, so that a short run yields something, and are shallower by as
    // much, so that the start of a long one gets no more than its weight.
    double size = fmin(fmax(pacer->age / interval, 1.0 / SMALLEST), 1);
    interval *= size;
    pacer->age += interval;
    struct window_limits limits = {.depth = pacer->depth};
    if (!pacer->depth)
        limits = (struct window_limits){DEEPEST, .effort = (uint64_t)(USUAL_EFFORT * size)};
    return (struct pace){(uint64_t)interval,
                         (uint64_t)(interval * (0.5 + random_fraction(&pacer->seed))), limits,
                         size == 1};
}

void pacer_charge(struct pacer *pacer, const struct pace *pace, uint64_t cost_ns, bool gave_window)
{
    double cost = (double)cost_ns;
    // Credit does not pile up, or a slow phase would be followed by a burst.
    pacer->debt = fmax(pacer->debt + cost - pacer->overhead * (double)pace->interval_ns,
                       -pacer->mean_cost * REPAYMENT / 2);
    // Attempts that give nothing are cheap, and a server that is mostly in the kernel has many.
    pacer->yield += (gave_window - pacer->yield) / YIELD_MEMORY;
    if (!pace->full_size || !gave_window)
        return;
    double weight = fmin((double)++pacer->windows + FIRST_GUESS_WEIGHT, MEMORY);
    // A rare long stop is paid for as debt, and says little about the next.
    pacer->mean_cost += (fmin(cost, 4 * pacer->mean_cost) - pacer->mean_cost) / weight;
}
