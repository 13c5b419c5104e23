// Writes what p2b-convert was asked for, and says on stderr what came of it.
#pragma once

#include "tools/convert/options.h"

// Whether the outputs need the files of binaries that were not named.
bool write_needs_files(const struct options *options);
MUST_USE struct error *write_outputs(const struct options *options, struct inputs *inputs);
