// Callers and callees. A profile keeps each binary's counts apart, so it says only that a branch
// left or entered one. The far end is named from the symbol of the PLT stub or GOT slot that the
// call went through; for a call through any other pointer it cannot be known.
#pragma once

#include "tools/report/study.h"

// Finds the calls within, into and out of the binary.
void calls_find(struct study *study);
// The same for an .fdata, which has no study; this also adds its functions.
void calls_find_by_name(struct binary_view *binary);
// Joins each import to the binary that defines its symbol, and sorts all lists by falling count.
void calls_link(const binary_view_list *binaries);

// The symbol of the unknown end of a branch, given its known end; NULL if there is no better name.
const char *calls_far_end(const struct binary_view *binary, struct symbolized_site near_end,
                          bool is_source);
