// The user time of the selected cgroups. Each source only estimates how much code ran, and they
// differ by up to three times; so a cgroup's counts are scaled to what the kernel charged it.
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct cgroup_usage {
    const char *directory;
    uint64_t inode; // a service that restarts gets a new cgroup of the same name
    uint64_t before_us, latest_us;
    // For the caller to add up: the counts of its branches since `before_us`. The
    // second has generated code too, but lacks processes that were gone when their samples came.
    double in_files, anywhere;
};

typedef VECTOR(struct cgroup_usage) usage_list;

// 0 if it is gone.
uint64_t usage_inode_of(const char *directory);

// `directories` must outlive the list.
void usage_begin(usage_list *usages, const string_list *directories);
// Counts afresh from the last reading.
void usage_reset(usage_list *usages);
// A cgroup that has been removed keeps its last reading.
void usage_read(usage_list *usages);
// The one that holds that cgroup, or NULL.
struct cgroup_usage *usage_find(const usage_list *usages, const char *directory);
// What to multiply its counts by, which are of that worth; 1 for NULL, and where the kernel does
// not say.
double usage_factor(const struct cgroup_usage *usage, uint64_t worth);
