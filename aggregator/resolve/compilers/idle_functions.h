// The functions that a binary has and that no branch stack reached, which clang then takes for cold
// and not new.
#pragma once

#include "aggregator/resolve/linked.h"

// Fills an empty list with their names as clang knows them, sorted. A name that any code which ran
// goes by is left out, even if that code has no source positions. Plain samples can miss a short
// function however often it runs, so they give none.
void idle_functions_list(const struct linked_profile *linked, string_list *names);
