// Finding and copying programs.
#pragma once

#include "base/error.h"

#include <stdbool.h>

// The real path of what a shell would run for `name`, as a new string; or NULL.
char *files_find_program(const char *name);
// The path of another of our commands, as a new string.
char *files_own_tool(const char *name);

// Writes all of `source` to `fd`, with its permissions. `path` names `fd` in messages.
MUST_USE struct error *files_copy(const char *source, int fd, const char *path);
// The same for a path, in place of any file there.
MUST_USE struct error *files_copy_to(const char *source, const char *path);
