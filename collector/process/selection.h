// Chooses cgroups by their names, and by the labels of their pods.
#pragma once

#include "collector/process/pods.h"

#include <stdbool.h>
#include <sys/types.h>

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

// In a container, /proc names cgroups from the root of its cgroup namespace. The first gives that
// root's directory, and the second that of a process's cgroup, or NULL if it is gone. Both return a
// new string.
char *selector_find_namespace_root(void);
char *selector_directory_of(const char *namespace_root, pid_t pid);
