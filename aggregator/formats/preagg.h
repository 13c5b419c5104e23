// BOLT's pre-aggregated text. Branches use only the records that BOLT 15 to 22 all read (B, F).
// Those versions share no record for plain samples, so these use BOLT 22's (E, S).
#pragma once

#include "aggregator/formats/format.h"

extern const struct format PREAGG_FORMAT;

// At the addresses of the binary that ran, even if llvm-bolt wrote that.
void preagg_write(FILE *out, struct linked_profile *linked);

// The format has no comments, so the scale of our counts goes ahead of them in dummy records. These
// have a count of 0, and an address outside the binary made of one of these tags and a value.
enum preagg_note {
    PREAGG_NOTE_WORTH = 0x2b01,  // as in struct worth; it starts the counts of a profile
    PREAGG_NOTE_WEIGHT = 0x2b02, // the counts for every PREAGG_WEIGHT_SCALE observations
};

enum {
    PREAGG_VALUE_BITS = 48,
    PREAGG_WEIGHT_SCALE = 1000,
};

#define PREAGG_VALUE_MASK ((UINT64_C(1) << PREAGG_VALUE_BITS) - 1)
