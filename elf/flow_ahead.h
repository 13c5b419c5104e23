// Decodes on several threads the functions that are known to be needed.
#pragma once

#include "elf/flow.h"

// Leaves the cache as flow_cache_get() would for each function whose index is set in `wanted`, or
// does nothing if threads would not pay. Clears `wanted` as it goes.
void flow_decode_ahead(struct flow_cache *cache, bool *wanted, size_t threads);
