// Compares two profiles by function name, so they may be of different builds.
#pragma once

#include "tools/report/view.h"

// One row for each binary that has the same name in both, and one for the hottest of each if
// neither of those has such a partner.
json_t *diff_compare(const struct view *a, const struct view *b, size_t top);
