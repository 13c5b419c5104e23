// Where an optimised binary goes.
#pragma once

#include "tools/optimize/options.h"

#define OUTPUT_SUFFIX ".bolt"

// A new string. A file that -o names is for the first binary only.
char *destination_of(const struct options *options, const char *original, bool is_first);
// Finds out before long work whether it could be written, and would replace no original.
MUST_USE struct error *destination_check(const char *destination, const char *original);
// It appears whole or not at all. A file there that llvm-bolt did not make is kept as NAME.old.
MUST_USE struct error *destination_write(const char *destination, const char *file);

// A new string: the path of the original that an output of that default name was made from, or
// else the same path.
char *destination_without_suffix(const char *path);
