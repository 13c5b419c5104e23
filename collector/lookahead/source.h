// Branch stacks with no branch hardware. A running thread is stopped for a moment, the branches
// that it is about to take are computed on a private copy of its state, and it goes on unchanged.
#pragma once

#include "collector/source/source.h"

// Makes us a subreaper, so that orphans stay our descendants, which we can find and may trace.
MUST_USE struct error *lookahead_source_open(const struct source_options *options,
                                             const struct target *target, struct source **source);
