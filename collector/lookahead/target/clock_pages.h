// The pages from which the vDSO computes the time. Most kernels let no other process read them, but
// they are the same in all that have the same clocks, so our own can stand in.
#pragma once

#include "aggregator/model/proc_maps.h"
#include "collector/lookahead/window/window.h"

// False in a time namespace whose clocks are set differently from ours.
bool clock_pages_serve(struct task_id task);
bool clock_pages_are_in(const struct map_event *map);
// Writes a region for each page of `map` that we have too, up to `room`, and returns their number.
uint32_t clock_pages_describe(const struct map_event *map, struct region *regions, uint32_t room);
