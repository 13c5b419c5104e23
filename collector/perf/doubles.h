// Within one ring, listens to one event for each thread, where a thread may have several.
#pragma once

#include "base/u64_map.h"
#include "collector/perf/records.h"

#define COUNTER_DOUBLED "records.doubled"

// All zeros lets everything through.
struct doubles {
    bool possible;
    struct u64_map chosen; // by thread: the event's id, and when it last wrote
    size_t prune_at;
};

// Whether another event speaks for the record's thread.
bool doubles_is_second(struct doubles *doubles, struct record_stamp stamp);
