// Branch hardware that has stopped recording gives the same stack for one sample after another.
#pragma once

#include "aggregator/model/event.h"

enum {
    FROZEN_SLOTS = 256,
    // In bytes. A loop gives equal stacks too, but then the sample falls within their ranges, or
    // near.
    FROZEN_DISTANCE = 4096,
};

// All zeros is a new one.
struct frozen_watch {
    uint64_t last_stacks[FROZEN_SLOTS]; // digests, by thread
};

static inline bool frozen_is_near(run_addr one, run_addr other)
{
    return one.v - other.v + FROZEN_DISTANCE < (uint64_t)2 * FROZEN_DISTANCE;
}

// For a sample whose own address is in the code that is being profiled.
static inline bool frozen_watch_sees(struct frozen_watch *watch, const struct sample_event *sample)
{
    size_t count = sample->branch_count;
    const struct branch *stack = sample->branches;
    if (count < 2 || !stack[0].from.v)
        return false;
    uint64_t *last = &watch->last_stacks[(uint32_t)sample->thread % FROZEN_SLOTS];
    uint64_t digest = (stack[0].from.v * 31 + stack[count / 2].from.v) * 31 + stack[count - 1].to.v;
    bool is_frozen = digest == *last;
    *last = digest;
    for (size_t i = 0; is_frozen && i < count; i++) {
        bool is_in_range =
            i && stack[i].to.v <= sample->ip.v && sample->ip.v <= stack[i - 1].from.v;
        is_frozen = !is_in_range && !frozen_is_near(sample->ip, stack[i].to) &&
                    !frozen_is_near(sample->ip, stack[i].from);
    }
    return is_frozen;
}
