// Keeps attribution right where the reports of mappings are not the whole story: for processes that
// were there before us, that joined a cgroup, or whose reports were lost. Their mappings are
// withheld, since a partial picture would put samples in the wrong binary, until they exec or are
// read afresh. What is read enters the stream at the time when it was read.
#pragma once

#include "collector/perf/tracking/bpf_feed.h"

#define COUNTER_MAPPING_GAPS "records.mapping_gaps"

struct maps_reading {
    pid_t pid;
    uint64_t time;
    struct proc_maps maps;
};

// All zeros is a state in which every report is believed.
struct recovery {
    const struct target *target; // may be NULL
    struct bpf_feed *feed;       // asked for mappings before /proc is; may be NULL

    const struct event_sink *next;
    bool doubts;                          // only `known` processes' mappings are trusted
    int blind_drains;                     // until an overflow is surely behind us
    struct u64_map known;                 // pid -> how many sweeps have found it gone
    struct u64_map wanted;                // pids to read -> whether to do so even if they are known
    VECTOR(struct maps_reading) readings; // by time
    size_t readings_applied;
    uint64_t swept_at, doubted_at;
};

// Sets `doubts`, and reads the mappings of every process of the target.
void recovery_read_target(struct recovery *recovery);

// The sink to drain into; it passes events on to `next`.
struct event_sink recovery_begin_drain(struct recovery *recovery, const struct event_sink *next);
void recovery_end_drain(struct recovery *recovery);
// As in struct tracker. Hurries the next drain, as samples are lost until their process is read.
int recovery_patience_ms(const struct recovery *recovery, int timeout_ms);
void recovery_deinit(struct recovery *recovery);
