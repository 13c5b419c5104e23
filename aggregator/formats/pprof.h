// pprof's CPU profile, for go build -pgo and for pprof's viewers.
#pragma once

#include "aggregator/formats/format.h"

extern const struct format PPROF_FORMAT;
