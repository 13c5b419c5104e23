// How much faster one version is than another, from pairs of runs that were made back to back.
#pragma once

#include "base/vector.h"

#include <stdbool.h>

enum {
    CONFIDENCE_PERCENT = 99,
    FEWEST_PAIRS = 3,
};

// For each pair, the old version's time over the new one's.
typedef VECTOR(double) ratio_list;

// In percent: 10 means that the old version takes 1.1 times as long.
struct gain {
    double estimate, low, high;
};

// Needs FEWEST_PAIRS. A run that something else held up does not decide the result: from ten pairs
// on, the highest and the lowest fifth are trimmed, and the interval is Tukey and McLaughlin's.
struct gain gain_estimate(const ratio_list *ratios);
// Of the old version over the new.
struct gain gain_reversed(struct gain gain);
// Whether more pairs would tell the user nothing of use. This goes by the interval's width and not
// by its sign, as stopping when it first leaves out zero would find gains in noise.
bool gain_is_tight(const ratio_list *ratios);
