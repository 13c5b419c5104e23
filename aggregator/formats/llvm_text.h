// LLVM's sample profile, as text.
#pragma once

#include "aggregator/formats/format.h"

extern const struct format LLVM_TEXT_FORMAT;
