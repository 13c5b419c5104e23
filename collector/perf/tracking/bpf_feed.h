// Merges what the BPF helper reports into the stream of samples, by time.
#pragma once

#include "aggregator/model/proc_maps.h"
#include "bpf/helper.h"
#include "collector/process/target.h"

#define COUNTER_BPF_LOST "records.bpf_lost"

struct bpf_feed;

MUST_USE struct error *bpf_feed_open(const struct target *target, enum bpf_hooks hooks,
                                     struct bpf_feed **feed);
void bpf_feed_close(struct bpf_feed *feed);
int bpf_feed_fd(const struct bpf_feed *feed);

// The sink to drain the rings into. A loss is passed on as EVENT_MAPPINGS_LOST, before any sample
// that it may concern.
struct event_sink bpf_feed_begin_drain(struct bpf_feed *feed, const struct event_sink *next);
void bpf_feed_end_drain(struct bpf_feed *feed);
// Whether events are left for the next drain.
bool bpf_feed_has_backlog(const struct bpf_feed *feed);

// Follows the process from now on, and reads its executable mappings. False if it cannot.
bool bpf_feed_snapshot(struct bpf_feed *feed, struct task_id task, struct proc_maps *maps);
