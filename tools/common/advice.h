// What to do with the profiles that were written.
#pragma once

#include "aggregator/formats/format.h"
#include "aggregator/resolve/result/result.h"

// For each binary that was named, or else each of the user's own that carries weight: the verdict
// on its profile, and the next step.
void advice_print(const char *directory, const result_list *results);
// `paths` has one for each of `formats`, in the order of FORMATS.
void advice_print_for(const struct binary_result *result, const string_list *paths,
                      format_set formats);
// Prints only the warnings that the profile may be wrong.
void advice_print_notes(const struct binary_result *result);
// True, with an error printed, if the hottest binary other than the system's libraries did not get
// the compiler profiles among `formats`.
bool advice_report_lack_of_source(const result_list *results, format_set formats);

// A new string that starts "biased" or "thin", and says what would help; NULL if the profile is
// good enough.
char *advice_on_shortfall(const struct binary_result *result);
// Warns if many counts did not fit the code and were dropped.
void advice_warn_of_mismatches(const struct binary_result *result);
