// What a profile holds and what it lacks, in a few lines on stderr.
#pragma once

#include "aggregator/formats/result.h"

enum {
    ROWS_SHOWN = 5
};

// The binaries by share, with the files that they got in `directory`.
void overview_print_ranking(const char *directory, const struct profile *profile,
                            const result_list *results);
void overview_print_losses(const counter_set *counters);
