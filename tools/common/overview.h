// What a profile holds and what it lacks, in a few lines on stderr.
#pragma once

#include "aggregator/export/publish.h"

enum {
    ROWS_SHOWN = 5
};

// The binaries by share, with the files that they got in `directory`.
void overview_print_ranking(const char *directory, const struct profile *profile,
                            const result_list *results);
// Says where the earlier profiles went, if there were any.
void overview_print_old_set(const struct publication *publication);
void overview_print_losses(const counter_set *counters);
