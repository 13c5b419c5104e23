// llvm-profgen's --show-disassembly-only: each instruction, with the position that a profile gives
// it.
#pragma once

#include "tools/convert/options.h"

MUST_USE struct error *listing_print(const struct options *options);
