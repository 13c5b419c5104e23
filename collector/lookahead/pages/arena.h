// Memory for the engine, which has no malloc: reserved at the start, and touched ahead of use so
// that no page fault falls within a stop.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

// Zeroed; NULL on failure.
static inline void *arena_reserve(size_t size)
{
    const size_t huge = 2 << 20;
    uint8_t *start = mmap(NULL, size + huge, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    start += -(uintptr_t)start % huge;
    madvise(start, size, MADV_HUGEPAGE);
    return start;
}

// Faults in the bytes from `*touched` up to `wanted`, but none of the first `used`.
static inline void arena_touch(void *start, size_t *touched, size_t used, size_t wanted)
{
    for (*touched = *touched > used ? *touched : used; *touched < wanted; *touched += 4096)
        ((volatile uint8_t *)start)[*touched] = 0;
}

// Brings the bytes into the caches, backwards: an arena's oldest contents tend to be the hottest,
// so they are read last.
static inline void arena_warm(const void *start, size_t size)
{
    for (; size; size -= size < 64 ? size : 64)
        (void)((const volatile uint8_t *)start)[size - 1];
}
