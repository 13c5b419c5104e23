// The user time of the selected cgroups. Each source only estimates how much code ran, and they
// differ by up to three times; so a cgroup's counts are scaled to what the kernel charged it.
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct cgroup_usage {
    const char *directory;
    uint64_t before_us, latest_us;
    double executions; // that the source has estimated since `before_us`; for the caller to add up
};

typedef VECTOR(struct cgroup_usage) usage_list;

// Starts to count afresh. `directories` must outlive the list.
void usage_begin(usage_list *usages, const string_list *directories);
// A cgroup that has been removed keeps its last reading.
void usage_read(usage_list *usages);
// The one that holds the cgroup of that name, which may be relative to a cgroup namespace; or NULL.
struct cgroup_usage *usage_find(const usage_list *usages, const char *cgroup);
// What to multiply its counts by; 1 for NULL, and where the kernel does not say.
double usage_factor(const struct cgroup_usage *usage);
