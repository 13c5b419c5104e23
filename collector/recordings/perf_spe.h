// The Arm SPE traces of a perf.data. Their records become records of our own kind, which are put in
// time order with the rest, and then given to the process that was running.
#pragma once

#include "base/u64_map.h"
#include "collector/perf/events/records.h"
#include "collector/perf/spe/packets.h"
#include "collector/recordings/time_order.h"

enum {
    RECORD_OF_SPE = 0x7000, // no type of perf's
};

// Set the first three fields and zero the rest.
struct perf_spe {
    struct time_order *order;
    const struct event_sink *sink;
    bool plain;

    uint32_t pmu_type;
    bool is_left_out; // as another event is counted
    bool is_present;
    bool is_timeless; // some records have no timestamp
    struct counter_clock {
        uint64_t shift, multiplier, zero, first_ticks, mask;
    } clock;
    struct u64_map processes; // by thread
    struct u64_map running;   // threads, by CPU
};

// Takes any record of perf's own. `payload` is that of an AUXTRACE record, if `is_present` is set.
void perf_spe_add(struct perf_spe *spe, const struct perf_event_header *record,
                  struct cursor payload);
// Takes every record as it comes out of the time order. True if it was one of ours.
bool perf_spe_deliver(struct perf_spe *spe, const struct perf_event_header *record,
                      struct record_stamp stamp);
void perf_spe_deinit(struct perf_spe *spe);
