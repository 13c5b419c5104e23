// Carries counts from a binary that llvm-bolt wrote back to the original, by its table.
#pragma once

#include "aggregator/resolve/edges.h"

// The result is in the function's hot part, at the original offset; its address means nothing else.
// A site that the table does not cover stays as it is.
struct site translation_of_site(const struct function_table *table, struct site site,
                                bool is_source);

// Appends an edge for each pair of blocks that the trace's range runs through. False if the table
// does not cover its function.
bool translation_add_fall_throughs(const struct function_table *table,
                                   const struct linked_trace *trace, edge_list *edges);
