// Compares a build ID from a recording with that of a file. Both are hexadecimal.
#pragma once

#include <stdbool.h>

// perf keeps 20 bytes: it pads a shorter ID with zeros and cuts a longer one. False if either is
// empty.
bool build_id_matches(const char *recorded, const char *of_file);
// Whether they are those of llvm-bolt's input and output, in either order. It flips the last bit,
// and p2b-optimize then rewrites the rest of the second half.
bool build_id_is_flipped(const char *recorded, const char *of_file);
