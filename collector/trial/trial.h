// Scores a source by recording a workload whose edge counts are known.
#pragma once

#include "collector/source/source.h"

// Shares and overheads are fractions.
struct trial_score {
    uint64_t samples, branches;
    // The sum over edges of the smaller of the true share and the measured one. For plain samples
    // the measure is that of the samples in the edge's function.
    double overlap;
    double overhead, least_overhead, most_overhead; // the median of the rounds, and their range
    double lost;                                    // of the samples, or of the tries at a window
    double impossible;                              // of the branches; see audit.h
};

// Each of `rounds` lets the workload run plainly for `round_ns`, then records it for as long.
// main() must have called workload_run_if_asked().
MUST_USE struct error *trial_run(const struct source_options *options, unsigned rounds,
                                 uint64_t round_ns, struct trial_score *score);
