// The memory that a system call's arguments point to.
#pragma once

#include "collector/lookahead/ptrace/remote.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/uio.h>

enum {
    LONGEST_TRANSFER = 0x7ffff000 // the kernel moves no more in one call
};

// A struct timespec, in nanoseconds. UINT64_MAX if there is none, or it is as good as endless.
uint64_t remote_read_timeout(pid_t thread, run_addr address);

struct buffers {
    struct iovec parts[IOV_MAX];
    size_t count;
    uint64_t total; // at most LONGEST_TRANSFER
};

void buffers_set_flat(struct buffers *buffers, run_addr address, uint64_t size);
// From an array of `count` struct iovec.
bool buffers_read_vector(struct buffers *buffers, pid_t thread, run_addr array, uint64_t count);
// The longest unbroken piece that starts at byte `from` and ends by `to`.
struct iovec buffers_piece(const struct buffers *buffers, uint64_t from, uint64_t to);
// Reads or writes their first `size` bytes.
bool buffers_read(const struct buffers *buffers, pid_t thread, void *bytes, size_t size);
bool buffers_write(const struct buffers *buffers, pid_t thread, const void *bytes, size_t size);
