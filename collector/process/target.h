// Which processes are recorded.
#pragma once

#include "base/error.h"
#include "base/task.h"
#include "base/u64_map.h"

enum target_kind {
    TARGET_COMMAND,   // our child, held before its exec, and all that it starts
    TARGET_PROCESSES, // running ones, and all that they start from now on
    TARGET_CGROUP,    // with the cgroups below it
    TARGET_MACHINE,
    TARGET_CGROUPS, // several, of which none is below another
};

struct named_process {
    pid_t pid;
    uint64_t born;
};

struct target {
    enum target_kind kind;
    char *description;
    VECTOR(struct named_process) named; // the command, or the processes
    struct u64_map left_out;            // children from before we attached: pid -> start time
    int cgroup;                         // its directory, for TARGET_CGROUP
    VECTOR(int) cgroups;                // theirs, for TARGET_CGROUPS
    bool was_populated;
};

// Each fills a zeroed target, which needs target_deinit() even after a failure.
void target_init_command(struct target *target, pid_t pid);
// The id of a thread stands for its process.
MUST_USE struct error *target_init_processes(struct target *target, const pid_list *pids,
                                             bool with_children);
// `path` is a cgroup's directory, or its name as in /proc/PID/cgroup.
MUST_USE struct error *target_init_cgroup(struct target *target, const char *path);
// Of these directories, those that are gone are passed over.
void target_init_cgroups(struct target *target, const string_list *paths);
MUST_USE struct error *target_init_machine(struct target *target);
void target_deinit(struct target *target);

// Whether it is sampled by CPU, and processes can join it other than by a fork.
static inline bool target_is_cpu_wide(const struct target *target)
{
    return target->kind == TARGET_CGROUP || target->kind == TARGET_CGROUPS ||
           target->kind == TARGET_MACHINE;
}

static inline bool target_is_by_cgroup(const struct target *target)
{
    return target->kind == TARGET_CGROUP || target->kind == TARGET_CGROUPS;
}

// Appends the processes that are in it now, less any that have lost their parent.
void target_list(const struct target *target, pid_list *processes);
void target_list_threads(const struct target *target, pid_list *threads);
// Whether `child`, whose parent is in the target, is itself excluded.
bool target_leaves_out(const struct target *target, pid_t child);
// Whether all that were named have exited, or the cgroup has emptied.
bool target_has_ended(struct target *target);
