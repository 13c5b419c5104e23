// How long look-ahead stopped threads, as a histogram in counters, so that runs can be added. Times
// are rounded up by at most a sixteenth.
#pragma once

#include "aggregator/model/counters.h"

#define COUNTER_STOP_TIMES "windows.stop_times"

// The counter that a stop of this length adds 1 to. The caller frees it.
char *stop_times_counter(uint64_t microseconds);
// The microseconds that this share of the stops stayed within; 0 if there were none.
uint64_t stop_times_quantile(const counter_set *counters, double share);
