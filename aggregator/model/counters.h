// Named totals, such as "samples.dropped.kernel". Names are open-ended, so a profile keeps the
// counters of a later version, and adding two sets is exact and order-free.
#pragma once

#include "aggregator/model/counter_names.h"
#include "base/vector.h"

#include <stdint.h>

struct counter {
    char *name;
    uint64_t value;
};

// Sorted by name. All zeros is an empty set.
typedef VECTOR(struct counter) counter_set;

// Adding 0 still creates the counter.
void counters_add(counter_set *counters, const char *name, uint64_t amount);
uint64_t counters_get(const counter_set *counters, const char *name);
// The name of the counter for branch hardware of that identity, as a new string.
char *counters_name_of_hardware(const char *cpu);
void counters_clear(counter_set *counters);
