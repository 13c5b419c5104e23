// Reads /proc/PID/maps.
#pragma once

#include "aggregator/event.h"

struct proc_mapping {
    struct map_event map;
    bool readable, writable, executable, shared;
};

// Parses the line at `*text` and steps past it; false at the end. The text is changed in place, and
// the mapping's path points into it.
bool proc_maps_next(char **text, struct proc_mapping *mapping);

// Replaces what the sink knows of `pid` with the executable mappings that it has now.
void proc_maps_announce(pid_t pid, const struct event_sink *sink);
