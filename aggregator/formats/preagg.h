// BOLT's pre-aggregated text. Branches use only the records that BOLT 15 to 22 all read (B, F).
// Those versions share no record for plain samples, so these use BOLT 22's (E, S).
#pragma once

#include "aggregator/analysis/linked.h"

#include <stdio.h>

void preagg_write(FILE *out, struct linked_profile *linked);
