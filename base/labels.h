// Labels are texts of the form KEY=VALUE, in a sorted list that has each key once.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>

#define HOST_LABEL "host"

// NULL if there is none.
const char *labels_get(const string_list *labels, const char *key);
// A NULL or empty `value` changes nothing.
void labels_set(string_list *labels, const char *key, const char *value);
void labels_remove(string_list *labels, const char *key);
// Sets each of `added` too.
void labels_add(string_list *labels, const string_list *added);
// Whether each of `patterns`, whose values are a shell's wildcards, matches a label.
bool labels_match(const string_list *labels, const string_list *patterns);
// Fails unless each of `words`, which were given to `option`, has the form of a label.
MUST_USE struct error *labels_check(const char *option, const string_list *words);
