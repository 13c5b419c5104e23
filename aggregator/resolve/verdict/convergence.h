// Whether more samples would add to a binary's profile. It needs the stored counts only, so a sum
// of runs is judged as a whole, and a recording can be judged while it runs.
#pragma once

#include "aggregator/model/binary.h"

struct convergence {
    bool has_branches;
    uint64_t samples; // the branch stacks that ran through it, or if there are none, plain ones
    // The share of executions on traces that only one sample held: the Good-Turing estimate of the
    // share that is still missing. It counts samples, not observations, so that a loop within one
    // deep window is a single sighting.
    double novelty;
    // Most of its branches were already summed when they were read, so `novelty` is too low.
    bool is_blind;
};

struct convergence convergence_measure(const struct binary *binary);

uint64_t convergence_samples_wanted(struct convergence convergence);
// docs/figures.md has the gain that goes with it.
#define NOVELTY_LIMIT 0.01

// The factor by which the samples must grow; at most 1 if they suffice. Invalid if `is_blind`.
double convergence_shortfall(struct convergence convergence);
