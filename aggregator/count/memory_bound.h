// Keeps a long recording within bounds.
#pragma once

#include "aggregator/count/aggregator.h"

enum {
    IDLE_FILE_LIMIT = 256,
};

// Of the binaries that no process maps any more, drops those that were never hit, and closes all
// but the IDLE_FILE_LIMIT hottest; the others are looked for by path when profiles are written.
void aggregator_release_idle_binaries(struct aggregator *aggregator);

// The bytes that counts and mappings take, helpers' included, with room for a table that is about
// to double.
size_t aggregator_bytes_needed(const struct aggregator *aggregator);
