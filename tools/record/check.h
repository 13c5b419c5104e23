// p2b-record --check.
#pragma once

#include "tools/record/options.h"

// Prints on stdout what this machine and user can do. Each source is really opened, on a child that
// never runs; --deep also has it record a workload. Returns whether the source in `options` would
// work.
bool check_machine(const struct options *options);
