// Parses the values of options. Each error names `option` and says what it takes.
#pragma once

#include "base/error.h"
#include "base/task.h"

MUST_USE struct error *value_positive(const char *option, const char *text, uint64_t *value);
MUST_USE struct error *value_percentage(const char *option, const char *text, double *percent);
// In nanoseconds; 0 unless the number has one of the units us, ms, s, m and h.
double value_with_time_unit(const char *text);
// Seconds, or a number with one of those units.
MUST_USE struct error *value_duration(const char *option, const char *text, uint64_t *ns);
// A number with K, M or G, in powers of 1,024.
MUST_USE struct error *value_size(const char *option, const char *text, size_t *bytes);
// Appends pids that are separated by commas or white space, as pgrep and pidof print them.
MUST_USE struct error *value_pids(const char *option, const char *text, pid_list *pids);
