#include "collector/recordings/time_order.h"

static int earliest_first(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

static void hold(struct time_order *order, const struct perf_event_header *record, uint64_t time,
                 uint32_t tag)
{
    size_t offset = order->words.count;
    order->words.count += (record->size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    vector_reserve(&order->words, order->words.count);
    memcpy(order->words.items + offset, record, record->size);
    vector_push(&order->held, (struct held_record){time, (uint32_t)offset, tag});
}

// Delivers those up to `time`, and the first `least` in any case.
static void release(struct time_order *order, uint64_t time, size_t least)
{
    vector_sort(&order->held, earliest_first);
    __auto_type words = order->words;
    order->words = order->spare_words;
    order->words.count = 0;
    size_t count = order->held.count;
    order->held.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct held_record held = order->held.items[i];
        const struct perf_event_header *record = (const void *)(words.items + held.offset);
        if (held.time > time && i >= least) {
            hold(order, record, held.time, held.tag);
            continue;
        }
        order->deliver(order->context, record, held.time, held.tag);
        if (held.time > order->delivered_until)
            order->delivered_until = held.time;
    }
    order->spare_words = words;
}

void time_order_add(struct time_order *order, const struct perf_event_header *record, uint64_t time,
                    uint32_t tag)
{
    hold(order, record, time, tag);
    if (time > order->latest)
        order->latest = time;
    if (order->words.count * sizeof(uint64_t) + order->held.count * sizeof(struct held_record) >
        TIME_ORDER_LIMIT)
        release(order, 0, order->held.count / 2);
}

void time_order_end_round(struct time_order *order)
{
    release(order, order->latest_of_last_round, 0);
    order->latest_of_last_round = order->latest;
}

void time_order_flush(struct time_order *order)
{
    release(order, UINT64_MAX, 0);
}

void time_order_deinit(struct time_order *order)
{
    vector_free(&order->held);
    vector_free(&order->words);
    vector_free(&order->spare_words);
}
