// Whether more samples would add to a binary's profile. It needs the stored counts only, so a sum
// of runs is judged as a whole, and a recording can be judged while it runs.
#pragma once

#include "aggregator/model/binary.h"

struct convergence {
    bool has_branches;
    uint64_t samples; // the branch stacks that ran through it, or if there are none, plain ones
    // The share of the executions that lie on traces which only one sample held. Had that sample
    // not been taken they would be missing, so it estimates the share that is still missing, as
    // Good and Turing did for species. Counting samples, and not observations, keeps a loop within
    // one deep window from passing for many sightings.
    double novelty;
    // Most of its branches were already summed when they were read, so `novelty` is too low.
    bool is_blind;
};

struct convergence convergence_measure(const struct binary *binary);

uint64_t convergence_samples_wanted(struct convergence convergence);
// docs/figures.md has the gain that goes with it.
#define NOVELTY_LIMIT 0.02

// How many times as many samples it would take to be enough; 1 or less if it is. Not for one that
// is blind.
double convergence_shortfall(struct convergence convergence);
