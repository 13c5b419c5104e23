// The options of p2b-record --spool.
#pragma once

#include "base/clock.h"
#include "collector/process/selection.h"

#define SELECTION_INTERVAL_NS (5 * NS_PER_SECOND)
#define DEFAULT_PIECE_NS (600 * NS_PER_SECOND)

struct spool_options {
    const char *directory; // NULL without --spool
    size_t limit;
    const char *metrics, *pods;
    string_list labels;
    struct cgroup_selector selector;
    const char *duty;             // as given
    uint64_t burst_ns, period_ns; // 0 without a duty cycle
};

// Checks them among themselves, and fills in what follows from them.
MUST_USE struct error *spool_options_settle(struct spool_options *options);
void spool_options_deinit(struct spool_options *options);
