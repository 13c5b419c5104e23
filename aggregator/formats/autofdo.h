// GCC's AutoFDO profile, in the version that the profile's reader takes.
#pragma once

#include "aggregator/formats/format.h"

// Without this, GCC optimises for size whatever it finds no counts for, and much of that is hot.
#define AUTOFDO_FLAGS "-fprofile-partial-training"

extern const struct format AUTOFDO_FORMAT;
