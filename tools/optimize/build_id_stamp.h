// llvm-bolt gives all its outputs of one original the same build ID, so a profile of one would be
// taken for that of another. This gives each its own.
#pragma once

#include "base/error.h"

// Rewrites the second half of the ID from the file's content, but for the last byte, so that
// build_id_is_flipped() still ties it to the original. Does nothing to a file that has no ID.
MUST_USE struct error *build_id_stamp(const char *path);
