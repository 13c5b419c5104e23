// Finds code in which the control samples saw time being spent, and which the traces all but lack.
// The reverse proves nothing: traces count executions, and fast code has many in little time.
#pragma once

#include "aggregator/resolve/linked.h"

struct unseen_code {
    uint64_t control_samples;        // that could be compared
    double share;                    // of their time; 0 to 1
    const struct function *function; // that has the most, if there is a share
};

// A profile that is not `dense` lacks much cold code by chance, so only hot blocks count there.
struct unseen_code unseen_code_find(struct linked_profile *linked, const struct binary *binary,
                                    bool is_dense);
