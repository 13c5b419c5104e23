// Just enough of perf.data to get at the records of a plain file-mode recording.
#pragma once

#include "base/vector.h"
#include "collector/perf/events/records.h"

struct recording {
    struct record_layout layout;                // of the event with branch stacks
    VECTOR(struct perf_event_header *) records; // the kernel's, each in memory of its own
};

// `name` is that of a public recording, or an absolute path.
void recording_load(struct recording *recording, const char *name);
void recording_free(struct recording *recording);
