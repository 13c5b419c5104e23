// GCC's AutoFDO profile, in the version that the profile's reader takes.
#pragma once

#include "aggregator/formats/format.h"

// Without this, GCC optimises for size whatever it finds no counts for, and much of that is hot.
#define AUTOFDO_FLAGS "-fprofile-partial-training"
// The copies that GCC would make or merge are not there yet when it reads the profile.
#define AUTOFDO_RECORDING_FLAGS "-fno-partial-inlining -fno-ipa-icf"

extern const struct format AUTOFDO_FORMAT;
