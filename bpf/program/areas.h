// Describes a mapping, with the path of its file as its process sees it.
#pragma once

#include "bpf/messages.h"
#include "bpf/program/kernel_types.h"

enum {
    PATH_STEP_LIMIT = 512,
};

// A copy of what we need of a vm_area_struct, which is ours only while it is locked.
struct area {
    __u64 start, end, flags, page_offset;
    __u64 file, special; // addresses in the kernel, or 0
};

struct draft {
    struct bpf_message message;
    char names[BPF_NAMES_LIMIT + BPF_NAME_LIMIT + 8];
};

// One for each hook: the kernel runs a program once at a time on a CPU, but may preempt it for
// another.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BPF_HOOK_COUNT);
    __type(key, __u32);
    __type(value, struct draft);
} drafts SEC(".maps");

struct place {
    struct vfsmount *mount;
    struct dentry *dentry;
};

struct walk {
    struct place at, root;
    struct draft *draft;
};

static __always_inline void add_name(struct draft *draft, const void *name)
{
    __u64 used = draft->message.names_size;
    if (used >= BPF_NAMES_LIMIT)
        return;
    long size = bpf_probe_read_kernel_str(&draft->names[used], BPF_NAME_LIMIT, name);
    if (size > 0)
        draft->message.names_size = (__u32)(used + (__u64)size);
}

// Goes one directory or one mount towards the root; 1 ends the loop.
static long step_up(__u32 index, struct walk *walk)
{
    (void)index;
    struct dentry *dentry = walk->at.dentry;
    struct vfsmount *view = walk->at.mount;
    if (dentry == walk->root.dentry && view == walk->root.mount)
        return 1;
    if (dentry != BPF_CORE_READ(view, mnt_root)) {
        add_name(walk->draft, BPF_CORE_READ(dentry, d_name.name));
        walk->at.dentry = BPF_CORE_READ(dentry, d_parent);
        return walk->at.dentry == dentry;
    }
    __u64 offset = bpf_core_field_offset(struct mount, mnt);
    struct mount *mount = (void *)((char *)view - offset);
    struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
    walk->at =
        (struct place){(void *)((char *)parent + offset), BPF_CORE_READ(mount, mnt_mountpoint)};
    return parent == mount;
}

// Overlayfs maps a file of one of its layers, and newer kernels keep the path that the process
// knows after it. The flag that says so changes between releases, so we check what we find there.
static __always_inline struct place place_of(struct file *file)
{
    struct backing_file *backing = (void *)file;
    if (bpf_core_field_exists(backing->user_path)) {
        struct vfsmount *mount = BPF_CORE_READ(backing, user_path.mnt);
        struct dentry *dentry = BPF_CORE_READ(backing, user_path.dentry);
        struct super_block *system = BPF_CORE_READ(mount, mnt_sb);
        if (BPF_CORE_READ(system, s_magic) == OVERLAYFS_SUPER_MAGIC &&
            BPF_CORE_READ(dentry, d_sb) == system)
            return (struct place){mount, dentry};
    }
    return (struct place){BPF_CORE_READ(file, f_path.mnt), BPF_CORE_READ(file, f_path.dentry)};
}

static __always_inline struct area area_of(struct vm_area_struct *area)
{
    return (struct area){BPF_CORE_READ(area, vm_start),
                         BPF_CORE_READ(area, vm_end),
                         BPF_CORE_READ(area, vm_flags),
                         BPF_CORE_READ(area, vm_pgoff),
                         (__u64)BPF_CORE_READ(area, vm_file),
                         BPF_CORE_READ(area, vm_ops) ? (__u64)BPF_CORE_READ(area, vm_private_data)
                                                     : 0};
}

// Returns the size of the message.
static __always_inline __u64 describe(struct draft *draft, struct task_struct *task,
                                      const struct area *area)
{
    draft->message = (struct bpf_message){.kind = BPF_MESSAGE_MAP,
                                          .start = area->start,
                                          .size = area->end - area->start,
                                          .page_offset = area->page_offset};
    struct file *file = (void *)area->file;
    struct vm_special_mapping *special = (void *)area->special;
    if (file) {
        struct walk walk = {
            place_of(file),
            {BPF_CORE_READ(task, fs, root.mnt), BPF_CORE_READ(task, fs, root.dentry)},
            draft};
        struct dentry *dentry = walk.at.dentry;
        struct inode *inode = BPF_CORE_READ(dentry, d_inode);
        draft->message.inode = BPF_CORE_READ(inode, i_ino);
        draft->message.generation = BPF_CORE_READ(inode, i_generation);
        draft->message.device = BPF_CORE_READ(inode, i_sb, s_dev);
        bpf_loop(PATH_STEP_LIMIT, step_up, &walk, 0);
    } else if (special) {
        add_name(draft, BPF_CORE_READ(special, name));
    }
    __u64 size = bpf_message_size(&draft->message);
    barrier_var(size);
    return size <= sizeof *draft ? size : 0;
}
