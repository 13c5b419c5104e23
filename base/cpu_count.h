#pragma once

#include <sched.h>
#include <unistd.h>

// How many CPUs the calling thread may run on.
static inline size_t usable_cpu_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? (size_t)CPU_COUNT(&allowed)
               : (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}
