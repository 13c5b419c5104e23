// Finds the functions that --function names.
#pragma once

#include "tools/report/study.h"

// Sets `match` in the binary's functions. A whole name is a symbol, a demangled name, or that name
// without its parameters.
void choice_mark(struct binary_view *binary, const char *name);
// The same, but it also knows aliases, and adds the functions of that whole name that have no
// counts.
void choice_mark_with_symbols(struct study *study, const char *name);

// Fills `shown` with the functions of that whole name, or if there are none with the hottest whose
// name contains it, and `others` with the rest of those. One with no counts is shown only if none
// has any. Each list gets at most `top`.
void choice_make(const binary_view_list *binaries, size_t top, function_list *shown,
                 function_list *others);
