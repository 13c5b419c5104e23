// Where in a binary's sections, cache lines and pages the counts lie.
#pragma once

#include "aggregator/resolve/heat.h"

#include <jansson.h>

// Adds "sections" and "code" to a binary's row; `with_buckets` adds each line that ran, for the
// heat map.
void layout_add(json_t *row, const struct binary *binary, const struct function_table *table,
                bool with_buckets);
