// Builds a profile without contexts, by llvm-profgen's rules. docs/compilers.md states them.
#pragma once

#include "aggregator/resolve/compilers/source_keys.h"

void flat_profile_build(struct source_keys *source_keys, const run_list *runs,
                        const transfer_list *entries);
