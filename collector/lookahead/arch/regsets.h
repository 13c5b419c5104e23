// A stopped thread's registers, in the sets that ptrace names by NT_* values.
#pragma once

#include "elf/address.h"

#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>

static inline bool regsets_read(pid_t thread, long note, void *bytes, size_t size)
{
    return ptrace(PTRACE_GETREGSET, thread, note, &(struct iovec){bytes, size}) == 0;
}

static inline bool regsets_write(pid_t thread, long note, const void *bytes, size_t size)
{
    return ptrace(PTRACE_SETREGSET, thread, note, &(struct iovec){(void *)bytes, size}) == 0;
}

// 0 if it has none.
static inline run_addr regsets_rseq_area(pid_t thread)
{
    struct __ptrace_rseq_configuration rseq = {0};
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread, sizeof rseq, &rseq);
    return (run_addr){rseq.rseq_abi_pointer};
}
