// Builds a profile without contexts, by llvm-profgen's rules. docs/compilers.md states them.
#pragma once

#include "aggregator/compilers/keying.h"

void flat_profile_build(struct keying *keying, const run_list *runs, const transfer_list *entries);
