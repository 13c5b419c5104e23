// Decides for clang which calls to inline, from the counts of each context and the sizes of the
// code in the binary. clang alone sees one file at a time, and judges sizes before it has
// optimised. The limits are those of llvm-profgen's pre-inliner.
#pragma once

#include "aggregator/resolve/compilers/records.h"

// Marks the contexts that should be inlined, and adds all others to their functions' own records.
void preinline_decide(struct source_profile *profile);
// Then turns it into a profile without contexts, where those are inlined records.
void preinline_nest(struct source_profile *profile);
