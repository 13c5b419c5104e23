// How much of an earlier build's profile llvm-bolt could use on the present one.
#pragma once

#include "base/error.h"

// Shares of the earlier profile's counts, by function, which add up to 1.
struct stale_match {
    double exact;    // the function has the same hash
    double inferred; // it has changed, and llvm-bolt matched its blocks
    double lost;     // it is gone, or llvm-bolt gave up on it
};

// From two YAML files of llvm-bolt: the one that it was given, and the one that it wrote of what it
// then knew of the present build.
MUST_USE struct error *stale_match_measure(const char *given, const char *used,
                                           struct stale_match *match);
