// The tracker for user code.
#pragma once

#include "collector/perf/tracking/bpf_feed.h"
#include "collector/perf/tracking/tracker.h"

// Mappings come from `feed`, which the tracker takes over; if that is NULL, the rings must carry
// them. `target` must outlive the tracker.
struct tracker *user_tracker_create(const struct target *target, struct bpf_feed *feed);
// Reads what is mapped already. Call it once changes are being reported, and before sampling.
void user_tracker_start(struct tracker *tracker);
