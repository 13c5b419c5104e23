// Whether what enters a call or a function also comes out. Stacks that start or end at the same few
// places break that, and then count some code far too often and the code after it too seldom.
#pragma once

#include "aggregator/resolve/linked.h"

struct imbalance {
    double share; // of all calls, those that grossly lack their other half; 0 to 1
    // The worst place, if there is a share.
    const struct function *function;
    bool is_call; // one that the function makes, and not the function itself
    double entered, left;
};

struct imbalance conservation_check(struct linked_profile *linked);
