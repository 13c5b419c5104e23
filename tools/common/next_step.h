// The command that optimises a binary with its profile, and what stands in its way.
#pragma once

#include "aggregator/formats/format.h"
#include "aggregator/formats/result.h"

// `paths` has a profile for each of `formats`, in the order of FORMATS.
void next_step_print(const struct binary_result *result, const string_list *paths,
                     format_set formats);

// Why llvm-bolt must not be given an analysed binary, or NULL.
const char *next_step_bolt_objection(const struct binary_result *result);
// The flags of llvm-bolt that suit it otherwise, each after a space.
char *next_step_bolt_flags(const struct binary_result *result);
