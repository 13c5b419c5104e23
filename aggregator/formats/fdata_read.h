// Reads BOLT's text profile, a line at a time.
#pragma once

#include "aggregator/resolve/symbolized.h"

// Whether the line is clearly meant as .fdata, even if it is malformed.
bool fdata_recognises(const char *line);
MUST_USE struct error *fdata_add_line(struct symbolized_profile *profile, char *line);
