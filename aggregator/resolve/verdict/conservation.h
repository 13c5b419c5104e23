// Checks that calls and functions are left as often as they are entered. Stacks that always start
// or end at the same few places break that, and overcount some code at the expense of what follows.
#pragma once

#include "aggregator/resolve/linked.h"

struct imbalance {
    double share; // of the calls that clearly lack a matching return, or the reverse; 0 to 1
    const struct function *function;
    bool is_call; // the place is a call in `function`, not `function` itself
    double entered, left;
};

struct imbalance conservation_check(struct linked_profile *linked);
