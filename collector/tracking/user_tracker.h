// The tracker for user code.
#pragma once

#include "collector/target/target.h"
#include "collector/tracking/tracker.h"

// Mappings come from the BPF helper if `with_bpf`, which is all that can fail; else the rings must
// carry them. `target` must outlive the tracker.
MUST_USE struct error *user_tracker_open(const struct target *target, bool with_bpf,
                                         struct tracker **tracker);
// Reads what is mapped already. Call it once changes are being reported, and before sampling.
void user_tracker_start(struct tracker *tracker);
