// The tables of functions and branches.
#pragma once

#include "tools/report/binary_view.h"

// Adds "functions", "hottest_branches" and "most_mispredicted" to the binary's row.
void tables_add(struct binary_view *binary, size_t top);

// Fills the empty `totals` with one count for each function: of what starts in it.
void tables_sum_by_function(struct symbolized_profile *totals,
                            const struct symbolized_profile *counts);
