// BOLT's text profile.
#pragma once

#include "aggregator/resolve/symbolized.h"

#include <stdio.h>

// Tidies the profile first.
void fdata_write_named(FILE *out, struct symbolized_profile *profile);
void fdata_write(FILE *out, struct linked_profile *linked, const edge_list *edges);
