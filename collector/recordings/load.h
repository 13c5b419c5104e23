// Reads one input of any kind, which it tells by its content.
#pragma once

#include "collector/recordings/reading.h"

// `path` may be "-", a recording's directory, or one that holds a profile.p2b. The error names it,
// with the number of the line for text.
MUST_USE struct error *load_input(struct reading *reading, const char *path);
// Whether it is a piece, or a directory of them, which load_input() does not take.
bool load_is_pieces(const char *path);
// Whether a regular file would be read as an .fdata, or is empty.
bool load_is_fdata(const char *path);
