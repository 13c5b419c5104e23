// The cgroups that recorded processes are in, and their labels.
#pragma once

#include "base/u64_map.h"
#include "collector/process/pods.h"

#include <sys/types.h>

struct tenant {
    char *directory;
    string_list labels; // all that have ever been known, as a pod's end takes it off the list
};

// Set `pods` and zero the rest.
struct tenants {
    const struct pods *pods;
    char *namespace_root;
    struct u64_map by_number, numbers_by_pid;
};

// The number of the process's tenant; 0 if it is gone.
uint64_t tenants_enter(struct tenants *tenants, pid_t pid);
// The same, but quick: it is not looked up again before tenants_keep_only().
uint64_t tenants_recall(struct tenants *tenants, pid_t pid);
// For an unknown number, one with an empty directory and no labels.
const struct tenant *tenants_get(const struct tenants *tenants, uint64_t number);
// Call when the list of pods may have changed.
void tenants_relabel(struct tenants *tenants);
// Forgets those whose numbers are not keys of `wanted`.
void tenants_keep_only(struct tenants *tenants, const struct u64_map *wanted);
void tenants_deinit(struct tenants *tenants);
