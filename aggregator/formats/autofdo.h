// GCC's AutoFDO profile, in the version that the profile's reader takes.
#pragma once

#include "aggregator/formats/format.h"

extern const struct format AUTOFDO_FORMAT;
