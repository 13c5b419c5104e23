// Keeps attribution right where the reports of mappings are not the whole story: for processes that
// were there before us, that joined a cgroup, or whose reports were lost. Their mappings are
// withheld, since a partial picture would put samples in the wrong binary, until they exec or are
// read afresh. What is read enters the stream at the time when it was read.
#pragma once

#include "aggregator/model/proc_maps.h"
#include "collector/process/target.h"

#define COUNTER_MAPPING_GAPS "records.mapping_gaps"

struct maps_reading {
    pid_t pid;
    uint64_t time;
    struct proc_maps maps;
};

// All zeros is a state in which every report is believed.
struct recovery {
    const struct target *target; // may be NULL
    // Tried before /proc, unless NULL.
    bool (*read)(void *reader, struct task_id task, struct proc_maps *maps);
    void *reader;

    const struct event_sink *next;
    bool doubts;                          // all but `known`
    int blind_drains;                     // until an overflow is surely behind us
    struct u64_map known;                 // pid -> how many sweeps have found it gone
    struct u64_map wanted;                // pids to read -> whether to do so even if they are known
    VECTOR(struct maps_reading) readings; // by time
    size_t readings_applied;
    uint64_t swept_at, doubted_at;
};

// Starts to doubt, and reads every process of the target.
void recovery_read_target(struct recovery *recovery);

// The sink to drain into; it passes events on to `next`.
struct event_sink recovery_begin_drain(struct recovery *recovery, const struct event_sink *next);
void recovery_end_drain(struct recovery *recovery);
// As in struct tracker: samples are dropped until their process has been read.
int recovery_patience_ms(const struct recovery *recovery, int timeout_ms);
void recovery_deinit(struct recovery *recovery);
