// Where and when in a fleet some counts were recorded.
#pragma once

#include "base/u64_map.h"

// All zeros is that of counts which came from no piece.
struct provenance {
    uint64_t pieces;
    uint64_t start, end; // in seconds since 1970
    uint64_t recorded_ms;
    struct u64_map hosts; // the keys are hashes of their names
};

void provenance_add(struct provenance *sum, const struct provenance *added);
void provenance_clear(struct provenance *provenance);
// As "40 pieces from 3 hosts, over 2.0 hours from 2026-03-01 12:00 UTC", in a new string.
char *provenance_describe(const struct provenance *provenance);
