// What p2b-convert writes.
#pragma once

#include "tools/convert/options.h"

// A new string. With several formats, `extension` takes the place of the output's own.
char *outputs_path_for(const struct options *options, const char *extension);

// Before any input is read, refuses outputs that cannot be written or would destroy a file.
MUST_USE struct error *outputs_check(const struct options *options);
// Writes the outputs, and reports on stderr.
MUST_USE struct error *write_outputs(const struct options *options, struct inputs *inputs);

// llvm-profgen's --show-disassembly-only: prints each instruction with its position in a profile.
MUST_USE struct error *listing_print(const struct options *options);
