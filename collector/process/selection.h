// Chooses cgroups by their names, and by the labels of their pods.
#pragma once

#include "collector/process/pods.h"

#include <stdbool.h>

// A cgroup is chosen, with all below it, if it matches any of `patterns` or if its pod has all of
// `pod_labels`.
struct cgroup_selector {
    string_list patterns; // a shell's, for names as in /proc/PID/cgroup
    string_list pod_labels;
};

static inline bool selector_is_set(const struct cgroup_selector *selector)
{
    return selector->patterns.count || selector->pod_labels.count;
}

// Fills the empty `chosen` with the sorted directories of those that have processes.
void selector_apply(const struct cgroup_selector *selector, const struct pods *pods,
                    string_list *chosen);
