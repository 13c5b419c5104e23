#include "aggregator/resolve/verdict/convergence.h"

#include <math.h>
#include <sys/param.h>

// Novelty falls about as the number of samples to the power of minus this.
#define NOVELTY_DECAY 0.75

enum {
    // Enough to find every function with a thousandth of the time, which is all that ordering
    // functions needs.
    PLAIN_SAMPLES_WANTED = 10000,
    // A few stacks in one loop show nothing new, and may still have missed whole phases.
    STACKS_WANTED = 100,
};

struct convergence convergence_measure(const struct binary *binary)
{
    uint64_t plain_samples = 0;
    trace_table_each (sample, &binary->plain_samples)
        plain_samples += sample->observed;
    if (!binary->traces.count)
        return (struct convergence){.samples = plain_samples};
    double all = 0, lone = 0, observed = 0;
    trace_table_each (trace, &binary->traces) {
        all += (double)trace->count;
        lone += trace->seen_in == SEVERAL_STACKS ? 0 : (double)trace->count;
        observed += (double)trace->observed;
    }
    // Counts that were read as sums say at most how many stacks were taken in the binary.
    uint64_t taken_in_it = binary->samples > plain_samples ? binary->samples - plain_samples : 0;
    return (struct convergence){.has_branches = true,
                                .samples = MAX(binary->traces.stacks, taken_in_it),
                                .novelty = lone / all,
                                .is_blind = (double)binary->presummed > observed / 2};
}

uint64_t convergence_samples_wanted(struct convergence convergence)
{
    return convergence.has_branches ? STACKS_WANTED : PLAIN_SAMPLES_WANTED;
}

double convergence_shortfall(struct convergence convergence)
{
    return fmax((double)convergence_samples_wanted(convergence) /
                    fmax((double)convergence.samples, 1),
                pow(convergence.novelty / NOVELTY_LIMIT, 1 / NOVELTY_DECAY));
}
