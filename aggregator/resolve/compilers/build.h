// Turns one binary's counts into a profile for a compiler.
#pragma once

#include "aggregator/resolve/compilers/source_keys.h"

// Fills an empty profile. It has contexts if it is for LLVM and `binary` has them for nearly all
// its counts. It is an error if nothing can be tied to the source.
MUST_USE struct error *source_profile_build(struct source_profile *profile,
                                            struct linked_profile *linked,
                                            const struct binary *binary,
                                            const struct compiler_options *options);
