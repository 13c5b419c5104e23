// BOLT's .fdata text.
#pragma once

#include "aggregator/analysis/edges.h"

#include <stdio.h>

// Writes the edges, or if there are none the plain samples. There must be one or the other: BOLT
// refuses a file without records.
void fdata_write(FILE *out, struct linked_profile *linked, const edge_list *edges);
