// Turns one binary's counts into a profile for a compiler.
#pragma once

#include "aggregator/resolve/compilers/source_keys.h"

// Fills an empty profile. It has contexts if it is for LLVM and `binary` has them for nearly all
// its counts. It is an error if nothing can be tied to the source.
MUST_USE struct error *source_profile_build(struct source_profile *profile,
                                            struct linked_profile *linked,
                                            const struct binary *binary,
                                            const struct compiler_options *options);

// Its two builders, without and with contexts. Both follow llvm-profgen's rules, which
// docs/compilers.md states. `runs` and `entries` come from execution_of().
void flat_profile_build(struct source_keys *source_keys, const run_list *runs,
                        const transfer_list *entries);
void context_profile_build(struct source_keys *source_keys, struct linked_profile *linked,
                           const struct context_tree *tree, const transfer_list *entries);
