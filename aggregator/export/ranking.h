// Ranks a profile's binaries and names their files.
#pragma once

#include "aggregator/resolve/result/result.h"

// Fills the empty `results`. A name is the file's base name; where several binaries share one,
// each gets the start of its build ID as well, except the present build among earlier ones of its
// path.
void ranking_build(const struct profile *profile, result_list *results);
