// The mappings of a process at one moment, as /proc lists them.
#pragma once

#include "aggregator/model/event.h"
#include "base/task.h"

struct proc_mapping {
    struct map_event map;
    bool readable, writable, executable, shared;
};

// All zeros is an empty list.
struct proc_maps {
    string_list texts; // hold the paths
    VECTOR(struct proc_mapping) mappings;
};

// False, with an empty list, if the thread is gone or we may not look.
bool proc_maps_read(struct proc_maps *maps, struct task_id task);
void proc_maps_deinit(struct proc_maps *maps);

// Replaces what the sink knows of `pid` with the executable mappings.
void proc_maps_announce(const struct proc_maps *maps, pid_t pid, const struct event_sink *sink);
