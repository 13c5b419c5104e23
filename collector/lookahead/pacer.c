#include "collector/lookahead/pacer.h"

#include "base/u64_map.h"

#include <math.h>

enum {
    USUAL_EFFORT = 256000, // some 10,000 branches; docs/figures.md has the reasons
    DEEPEST = 32768,
    FIRST_GUESS_NS = 1000 * 1000,
    FIRST_GUESS_WEIGHT = 4,
    MEMORY = 128,    // windows over which the cost is averaged
    REPAYMENT = 32,  // attempts over which a debt is paid off
    SMALLEST = 64,   // the first windows, and those between system calls, shrink by up to this
    REACH_STEPS = 8, // windows over which the reach can halve
};

void pacer_init(struct pacer *pacer, double overhead, uint32_t depth, uint64_t seed)
{
    *pacer = (struct pacer){overhead, depth, seed, .mean_cost = FIRST_GUESS_NS, .reach = 1};
}

double pacer_random(struct pacer *pacer)
{
    return ldexp((double)(hash_u64(hash_u64(++pacer->seed)) >> 11), -53);
}

struct pace pacer_next(struct pacer *pacer)
{
    double cost = pacer->mean_cost;
    double interval =
        fmin(fmax(cost + pacer->debt / REPAYMENT, cost / 2), cost * 4) / pacer->overhead;
    // The first windows come sooner, so that a short run yields something, and are shallower by as
    // much, so that the start of a long one gets no more than its weight.
    double size = fmin(fmax(pacer->age / interval, 1.0 / SMALLEST), 1);
    interval *= size;
    pacer->age += interval;
    struct window_limits limits = {pacer->depth, 0};
    if (!pacer->depth)
        limits = (struct window_limits){DEEPEST, (uint64_t)(USUAL_EFFORT * size * pacer->reach)};
    return (struct pace){(uint64_t)interval, (uint64_t)(interval * (0.5 + pacer_random(pacer))),
                         limits, size == 1};
}

void pacer_charge(struct pacer *pacer, const struct pace *pace, uint64_t cost_ns, bool gave_window)
{
    double cost = (double)cost_ns;
    // Credit does not pile up, or a slow phase would be followed by a burst.
    pacer->debt = fmax(pacer->debt + cost - pacer->overhead * (double)pace->interval_ns,
                       -pacer->mean_cost * REPAYMENT / 2);
    // Attempts that give nothing are cheap, and must not set the pace for when windows come again.
    if (!pace->full_size || !gave_window)
        return;
    double weight = fmin((double)++pacer->windows + FIRST_GUESS_WEIGHT, MEMORY);
    // A rare long stop is paid for as debt, and says little about the next.
    pacer->mean_cost += (fmin(cost, 4 * pacer->mean_cost) - pacer->mean_cost) / weight;
}

// A window cannot see past a system call, so the code just after one is reached only by windows
// that start in it. That bias fades once windows are short beside the gaps between calls.
void pacer_note_end(struct pacer *pacer, enum window_end end)
{
    bool cut = end == END_SYSTEM_CALL || end == END_UNPREDICTABLE;
    pacer->cut_share += (cut - pacer->cut_share) / (2 * REACH_STEPS);
    if (cut && pacer->cut_share > 0.2)
        pacer->reach = fmax(pacer->reach * exp2(-1.0 / REACH_STEPS), 1.0 / SMALLEST);
    else if (pacer->cut_share < 0.1)
        pacer->reach = fmin(pacer->reach * exp2(0.25 / REACH_STEPS), 1);
}
