#pragma once

#include "base/u64_map.h"

// From 0 up to 1. Good for jitter and sampling, and repeatable from the seed.
static inline double random_fraction(uint64_t *seed)
{
    return (double)(hash_u64(hash_u64(++*seed)) >> 11) * 0x1p-53;
}
