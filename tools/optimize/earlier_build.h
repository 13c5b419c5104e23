// Ties the counts of an earlier build to the files that have taken its place.
#pragma once

#include "tools/optimize/job.h"

// The real path of a file that has the name under which `binary` ran, or had it before llvm-bolt
// added its suffix; as a new string, or NULL. The first looks among `known`, and the second where
// the binary ran.
char *earlier_build_namesake(const struct binary *binary, const string_list *known);
char *earlier_build_replacement(const struct binary *binary);

// Looks by build ID for each binary that has no file any more, but has such a successor.
MUST_USE struct error *earlier_build_find_all(struct profile *profile, const struct job *job,
                                              const string_list *known);
// The YAML of that build that was recorded into the directory of --profile, as a new string; or
// NULL.
char *earlier_build_stored_yaml(const struct job *job, const struct binary_result *result);
