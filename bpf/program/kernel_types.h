// The fields of the kernel's types that the BPF program reads. libbpf finds their true places when
// it loads the program, so neither order nor omissions matter.
#pragma once

#include <linux/bpf.h>
#include <linux/magic.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
    __u32 s_dev;
    unsigned long s_magic;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    __u32 i_generation;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
};

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
};

struct backing_file {
    struct path user_path;
};

struct vm_special_mapping {
    const char *name;
};

struct vm_area_struct {
    unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
    const void *vm_ops;
    struct file *vm_file;
    void *vm_private_data;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct fs_struct {
    struct path root;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

typedef struct {
    void *vdso;
} mm_context_t;

struct mm_struct {
    unsigned long exec_vm, start_code, end_code;
    mm_context_t context;
};

struct task_struct {
    struct mm_struct *mm;
    unsigned int personality;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct fs_struct *fs;
    struct signal_struct *signal;
};

struct pt_regs___x86 {
    unsigned long orig_ax, ip, cs, di, si, dx, r10, bx, cx;
};

struct pt_regs___arm64 {
    __u64 regs[31], pc, pstate, orig_x0;
    __s32 syscallno;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task_vma {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
    struct vm_area_struct *vma;
};

#pragma clang attribute pop

#define VM_WRITE 2UL
#define VM_EXEC 4UL
