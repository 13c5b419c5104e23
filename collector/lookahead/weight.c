#include "collector/lookahead/weight.h"

#include "base/random.h"
#include "collector/lookahead/window/effort.h"

#include <math.h>

enum {
    USUAL_EFFORT_PER_BRANCH = 25,
    // A window that ends early is scaled up by at most this factor. Without a bound, the code just
    // before an instruction that ends windows would swamp the profile.
    MOST_STRETCH = 8,
};

static double effort_covered(struct window_limits limits, enum window_end end, double used)
{
    double full = (double)(limits.effort ?: (uint64_t)limits.depth * USUAL_EFFORT_PER_BRANCH);
    if (end == END_FULL_DEPTH || end == END_LIMIT)
        return fmax(used, 1);
    // The thread spends the rest of the time waiting, which is not to count.
    if (end == END_SPIN)
        return fmax(used, full);
    return fmax(used, full / MOST_STRETCH);
}

uint32_t weight_of_window(uint64_t stands_for_ns, struct window_limits limits, enum window_end end,
                          uint64_t effort, uint64_t *seed)
{
    double takes_ns = effort_covered(limits, end, (double)effort) / EFFORT_PER_NS;
    double weight = (double)stands_for_ns / takes_ns + random_fraction(seed);
    return (uint32_t)fmin(fmax(weight, 1), UINT32_MAX);
}
