// GCC's AutoFDO profile, in the version that the profile's reader takes.
#pragma once

#include "aggregator/resolve/compilers/records.h"

#include <stdio.h>

// The profile must be flat, and made for GCC.
void autofdo_write(FILE *out, const struct source_profile *profile);
