// Builds a context-sensitive profile, by llvm-profgen's rules. docs/compilers.md states them.
#pragma once

#include "aggregator/resolve/compilers/source_keys.h"

// `entries` are those of the flat profile.
void context_profile_build(struct source_keys *source_keys, struct linked_profile *linked,
                           const struct context_tree *tree, const transfer_list *entries);
