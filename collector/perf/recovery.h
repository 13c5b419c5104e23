// Keeps attribution right after mapping records were lost. Until the overflow is surely behind us,
// mappings are withheld, since a partial picture would put samples in the wrong binary. After that,
// each process that gets a sample is read afresh from /proc.
#pragma once

#include "aggregator/event.h"
#include "base/u64_map.h"

#define COUNTER_MAPPING_GAPS "records.mapping_gaps"

// All zeros is the state before any loss.
struct recovery {
    const struct event_sink *next;
    bool had_loss;
    int blind_drains;
    struct u64_map known, wanted; // pids whose mappings are complete again; those to read
};

// The sink to drain into; it passes events on to `next`.
struct event_sink recovery_begin_drain(struct recovery *recovery, const struct event_sink *next);
void recovery_end_drain(struct recovery *recovery);
void recovery_deinit(struct recovery *recovery);
