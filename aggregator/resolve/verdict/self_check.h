// Whether a profile contradicts itself, or the plain samples that were taken beside it. It rests on
// the stored counts alone, so a sum of runs is judged as a whole, whatever their order.
#pragma once

#include "aggregator/resolve/verdict/density.h"

struct self_check {
    double unbalanced; // see struct imbalance
    double unseen;     // this and the next: see struct unseen_code
    uint64_t control_samples;
    double impossible; // see impossible_in_code()
    string_list flaws; // for the user; a profile that has any is not good enough
};

// `counters` are those of the binary's profile. The caller frees `flaws`.
struct self_check self_check_run(struct linked_profile *linked, const struct binary *binary,
                                 struct coverage coverage, const counter_set *counters);
