// Compares a build ID from a recording with that of a file. Both are hexadecimal.
#pragma once

#include <stdbool.h>

// perf keeps 20 bytes: it pads a shorter ID with zeros and cuts a longer one. False if either is
// empty.
bool build_id_matches(const char *recorded, const char *of_file);
// Whether they differ in the last bit alone, as those of llvm-bolt's input and output do.
bool build_id_is_flipped(const char *recorded, const char *of_file);
