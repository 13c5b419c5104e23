// Functions as JSON. A figure that the profile's source does not measure is null.
#pragma once

#include "tools/report/binary_view.h"

// Its name, place, figures and notes.
json_t *function_row(const struct profiled_function *function);
// The same with its callers, callees and listing, and at most `top` of the first two.
json_t *function_row_in_full(const struct profiled_function *function, size_t top);
// The rows of the binary's `top` hottest functions that have notes.
json_t *function_rows_with_notes(const struct binary_view *binary, size_t top);

// Adds "instructions", "taken_branches", "taken_per_1000" and "jumps_per_1000".
void function_rows_add_executed(json_t *row, const struct binary_view *binary,
                                const struct branch_figures *executed);
