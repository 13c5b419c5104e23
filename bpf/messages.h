// What the BPF program tells the collector. Both sides include this.
#pragma once

#include <linux/types.h>

enum bpf_message_kind {
    BPF_MESSAGE_MAP,
    BPF_MESSAGE_UNMAP,
    BPF_MESSAGE_UNSURE, // that range has changed, or some code is missing: take a snapshot
    BPF_MESSAGE_FORK,   // of a process, not a thread
    BPF_MESSAGE_EXEC,   // the new program's mappings follow
    BPF_MESSAGE_EXIT,   // of the last thread
};

// The programs that have state of their own.
enum bpf_hook {
    BPF_AFTER_MMAP,
    BPF_AFTER_MPROTECT,
    BPF_AFTER_PKEY_MPROTECT,
    BPF_AFTER_MREMAP,
    BPF_AFTER_SHMAT,
    BPF_BEFORE_MUNMAP,
    BPF_AFTER_ANY_CALL,
    BPF_ON_EXEC,
    BPF_SNAPSHOT,
    BPF_HOOK_COUNT,
};

enum {
    BPF_PID_LIMIT = 1 << 22, // the kernel's own
    BPF_NAMES_LIMIT = 4096,
    BPF_NAME_LIMIT = 256,
};

// Pids are those of the collector's namespace.
struct bpf_message {
    __u64 time; // CLOCK_MONOTONIC
    __u64 start, size, page_offset;
    __u64 inode;  // 0 unless a file is mapped
    __u32 device; // in the kernel's encoding
    __u32 generation;
    __u32 kind, pid, parent;
    // Of the bytes that follow, padded to 8. For a file they are the parts of its path, last first,
    // each ending in a NUL; else they are empty or one name such as "[vdso]".
    __u32 names_size;
};

static inline __u64 bpf_message_size(const struct bpf_message *message)
{
    return sizeof *message + ((message->names_size + 7) & ~7U);
}
