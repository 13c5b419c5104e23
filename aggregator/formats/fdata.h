// BOLT's text profile.
#pragma once

#include "aggregator/formats/format.h"
#include "aggregator/resolve/symbolized.h"

extern const struct format FDATA_FORMAT;

void fdata_write(FILE *out, const struct resolved_binary *resolved);
// Tidies the profile first.
void fdata_write_symbolized(FILE *out, struct symbolized_profile *profile);
