// Which processes are followed, and their pids as the collector knows them.
#pragma once

#include "bpf/messages.h"
#include "bpf/program/kernel_types.h"

enum {
    NAMESPACE_DEPTH_LIMIT = 33,
};

// Set before loading.
const volatile __u32 our_pid_namespace;
const volatile bool follows_all, follows_cgroup;

__u64 members[BPF_PID_LIMIT / 64]; // a bit for each pid; the collector sets some too

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} cgroup SEC(".maps");

// A global function is verified once, not on each path.
__noinline __u32 number_in_our_namespace(__u64 pid_address)
{
    struct pid *pid = (void *)pid_address;
    __u64 deepest = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);
    for (__u64 level = 0; level < NAMESPACE_DEPTH_LIMIT; level++) {
        // Else the two bounds become one that the verifier cannot follow.
        barrier_var(deepest);
        if (level > deepest)
            break;
        struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == our_pid_namespace)
            return (__u32)BPF_CORE_READ(number, nr);
    }
    return 0;
}

// 0 if the process is not in our namespace.
static __always_inline __u32 pid_of(struct task_struct *task)
{
    return number_in_our_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline __u64 *word_of(__u64 pid)
{
    return &members[(pid % BPF_PID_LIMIT) / 64];
}

static void set_member(__u32 pid, bool member)
{
    __u64 bit = 1ULL << pid % 64;
    if (member)
        __sync_fetch_and_or(word_of(pid), bit);
    else
        __sync_fetch_and_and(word_of(pid), ~bit);
}

// The current process if it is followed, else 0. One that leaves the cgroup may come back, so it is
// followed to its end.
static __u32 current_member(void)
{
    __u32 pid = pid_of((struct task_struct *)bpf_get_current_task());
    if (follows_all || (*word_of(pid) >> pid % 64 & 1))
        return pid;
    if (!follows_cgroup || bpf_current_task_under_cgroup(&cgroup, 0) != 1)
        return 0;
    set_member(pid, true);
    return pid;
}
