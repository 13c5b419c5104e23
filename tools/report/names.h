// From the names of an .fdata to those that a reader knows.
#pragma once

#include "tools/report/binary_view.h"

// Notes the names that a stripped binary exports, for the two below.
void names_add_exported(struct binary_view *binary, const struct function_table *table);

// A new string: the symbol without BOLT's numbering, which differs between builds.
char *names_unnumbered(const char *symbol);
// The same, or the exported name of a function that has no other.
char *names_bare(const struct binary_view *binary, const char *symbol);
// The same, demangled and printable.
json_t *names_shown(const struct binary_view *binary, const char *symbol);
