// What to do with the profiles that were written.
#pragma once

#include "aggregator/formats/result.h"

// For the binaries that matter: what would keep llvm-bolt from doing its best, and its command.
void advice_print(const char *directory, const result_list *results, bool has_windows);
void advice_print_for(const struct binary_result *result, const char *profile_path, bool is_preagg,
                      bool has_windows);

// A new string that starts "thin" and says what would help; NULL if the profile is good enough.
char *advice_on_thinness(const struct binary_result *result, bool has_windows);
// If much of what was counted does not fit the code.
void advice_warn_of_mismatches(const struct binary_result *result);
