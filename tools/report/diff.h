// Compares two profiles by function name, so they may be of different builds.
#pragma once

#include "tools/report/view.h"

// One row for each pair of binaries: one and what llvm-bolt made of it, or else two of one build ID
// or one name, or else the hottest of each. It also sets `partner` in their functions.
json_t *diff_compare(const struct view *a, const struct view *b, size_t top);
