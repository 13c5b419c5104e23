// Names the files that a conversion writes, and sees that they replace nothing of value.
#pragma once

#include "tools/convert/options.h"

// A new string. With several formats, `extension` takes the place of the output's own.
char *outputs_path_for(const struct options *options, const char *extension);

// Refuses what can be seen to fail, or to lose a file, before any input is read.
MUST_USE struct error *outputs_check(const struct options *options);
