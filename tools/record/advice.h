// What to do with the profiles that were written.
#pragma once

#include "aggregator/formats/result.h"

// For the binaries that matter: what would keep llvm-bolt from doing its best, and its command.
void advice_print(const char *directory, const result_list *results, bool has_windows);
