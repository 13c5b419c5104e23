// Branches that the program cannot have taken, as faulty branch hardware and hypervisors deliver.
#pragma once

#include "aggregator/resolve/linked.h"

// Real recordings from sound hardware have none at all.
#define IMPOSSIBLE_LIMIT 0.02

// Each returns what to tell the user, or NULL if there are too few to matter.

// Those that need no code to be seen, in all of a profile's runs.
char *impossible_in_stacks(const counter_set *counters);
// Those that one binary's code contradicts. `share` gets their share of its branches and ranges.
char *impossible_in_code(const struct linked_profile *linked, const counter_set *counters,
                         double *share);
