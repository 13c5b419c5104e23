// The tracker for kernel code. The kernel reports no modules, so their list is read at each drain;
// the samples of one that came or went since the last drain are dropped.
#pragma once

#include "collector/perf/kernel/kernel_code.h"
#include "collector/perf/tracking/tracker.h"

// `code` must outlive the tracker.
struct tracker *kernel_tracker_create(struct kernel_code *code);
