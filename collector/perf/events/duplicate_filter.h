// A thread may have several events that write to one ring. This keeps the records of only one.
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

// Whether a different event has already been chosen for the record's thread.
bool duplicate_filter_drops(struct duplicate_filter *duplicates, struct record_stamp stamp);
