// One function's blocks, instructions, branch probabilities and source lines.
#pragma once

#include "tools/report/sources.h"
#include "tools/report/study.h"

// A new object with "blocks" and "lines", as docs/formats.md describes them; NULL if the binary has
// no code. Addresses are those of the binary that ran, also where llvm-bolt wrote it.
json_t *listing_build(const struct study *study, struct sources *sources,
                      const struct profiled_function *function);
