// Puts a recording's records in time order. perf writes each CPU's in turn, and marks each round;
// nothing in a round is older than the round before last. Without such marks, records are held up
// to a limit.
#pragma once

#include "base/vector.h"

#include <linux/perf_event.h>
#include <stdint.h>

enum {
    TIME_ORDER_LIMIT = 128 << 20, // bytes
};

struct held_record {
    uint64_t time;
    uint32_t offset, tag;
};

// Set the first two fields and zero the rest.
struct time_order {
    void (*deliver)(void *context, const struct perf_event_header *record, uint64_t time,
                    uint32_t tag);
    void *context;

    VECTOR(struct held_record) held;
    VECTOR(uint64_t) words, spare_words;
    uint64_t latest, latest_of_last_round;
    uint64_t delivered_until;
};

// Copies the record. `tag` is passed on with it.
void time_order_add(struct time_order *order, const struct perf_event_header *record, uint64_t time,
                    uint32_t tag);
void time_order_end_round(struct time_order *order);
void time_order_flush(struct time_order *order);
void time_order_deinit(struct time_order *order);
