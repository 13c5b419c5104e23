// Private temporary directories.
#pragma once

#include "base/error.h"

// Makes one in $TMPDIR whose name starts with `prefix`, and gives its real path.
MUST_USE struct error *scratch_make(const char *prefix, char **path);
// Removes it with all that it holds, and frees the path, which may be NULL.
void scratch_remove(char **path);
