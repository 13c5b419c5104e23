// LLVM's sample profile in its extensible binary format, with a list of the functions that are
// cold.
#pragma once

#include "aggregator/formats/format.h"

extern const struct format LLVM_BINARY_FORMAT;
