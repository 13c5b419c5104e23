// What a count stands for, so that runs of any source and rate can be added.
#pragma once

#include "base/vector.h"

#include <stdint.h>

// The unit of a sampling period.
enum rate_unit {
    RATE_UNKNOWN,  // assumed to be the default rate of perf and p2b-record
    RATE_WEIGHTED, // each sample says how many executions its branches stand for
    RATE_NANOSECONDS,
    RATE_CYCLES,
    RATE_INSTRUCTIONS,
    RATE_BRANCHES,
    RATE_TAKEN_BRANCHES,
    RATE_OPERATIONS, // SPE: each sample is one operation, not a stack of branches
};

struct rate {
    enum rate_unit unit;
    double period;
};

// What one count stands for. Zero means not yet known.
struct worth {
    uint64_t executions;  // of a branch or a run
    uint64_t nanoseconds; // of CPU time, for a plain sample
};

static inline struct rate rate_of_frequency(uint64_t hertz)
{
    return (struct rate){RATE_NANOSECONDS, 1e9 / (double)hertz};
}

// A period of an event, which goes by perf's name for it, or by its raw code.
struct rate rate_of_event(const char *name, double period);

// `depth` is the most branches that a sample held, or 0 if that is not known. Equal settings give
// equal worths, so that such runs add up count for count.
struct worth worth_at(struct rate rate, size_t depth);
// The inverse of worth_at(): the period in cycles for this worth. Depth 0 means plain samples.
uint64_t worth_as_cycles(struct worth worth, size_t depth);

// The taken branches of typical code in that time.
double worth_executions_in(double nanoseconds);

// The greatest common divisor. If either is 0, the other.
uint64_t worth_in_common(uint64_t a, uint64_t b);

// Saturates at INT64_MAX, the most that BOLT reads, so a sum does not depend on its order.
static inline uint64_t count_add(uint64_t count, uint64_t added, uint64_t times)
{
    unsigned __int128 sum = (unsigned __int128)added * times + count;
    return sum > INT64_MAX ? INT64_MAX : (uint64_t)sum;
}

// Rounds, and saturates likewise.
static inline uint64_t count_times(uint64_t count, double factor)
{
    double product = (double)count * factor + 0.5;
    return product >= (double)INT64_MAX ? INT64_MAX : (uint64_t)product;
}

// For qsort() on uint64_t.
static inline int counts_largest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}
