// Propeller's two files: the order of each function's hot blocks, which clang takes, and that of
// the hot functions, which lld takes.
#pragma once

#include "aggregator/formats/format.h"

extern const struct format PROPELLER_CLUSTERS_FORMAT, PROPELLER_ORDER_FORMAT;
