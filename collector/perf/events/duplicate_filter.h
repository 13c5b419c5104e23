// Within one ring, listens to one event for each thread, where a thread may have several.
#pragma once

#include "base/u64_map.h"
#include "collector/perf/events/records.h"

#define COUNTER_DOUBLED "records.doubled"

// All zeros lets everything through.
struct duplicate_filter {
    bool possible;
    struct u64_map chosen; // by thread: the event's id, and when it last wrote
    size_t prune_at;
};

// Whether another event speaks for the record's thread.
bool duplicate_filter_drops(struct duplicate_filter *duplicates, struct record_stamp stamp);
