// Counts traces. A trace is a taken branch with the straight run of code that followed it, so one
// look-up counts both, and the writers still know how each run was entered.
#pragma once

#include "base/u64_map.h"
#include "elf/address.h"

// As `from` or `to`: outside this binary. As `end`: the run is unknown.
#define NO_OFFSET UINT64_MAX

// As `from`: a run with no branch, as pre-aggregated text has them, by how it was entered.
#define RUN_FROM_WITHIN (UINT64_MAX - 1)
#define RUN_FROM_ELSEWHERE (UINT64_MAX - 2)
#define RUN_AFTER_RETURN (UINT64_MAX - 3)

struct trace_key {
    file_off from, to, end;
};

static inline bool trace_has_branch(struct trace_key key)
{
    return key.from.v < RUN_AFTER_RETURN || key.from.v == NO_OFFSET;
}

struct trace {
    struct trace_key key;
    uint64_t count; // 0 in a free slot
    uint64_t mispredicts;
};

// All zeros is an empty table.
struct trace_table {
    struct trace *slots;
    size_t capacity, count;
};

void trace_table_grow(struct trace_table *table);
void trace_table_add_all(struct trace_table *table, const struct trace_table *from);
void trace_table_clear(struct trace_table *table);
// A new array of `table->count` traces, ordered by key.
struct trace *trace_table_sorted(const struct trace_table *table);

static inline size_t trace_key_hash(struct trace_key key)
{
    return hash_u64(key.from.v ^ key.to.v << 20 ^ key.end.v << 40);
}

// The key's slot, or the free one where it belongs. The table must have capacity.
static inline struct trace *trace_table_slot(const struct trace_table *table, struct trace_key key)
{
    size_t mask = table->capacity - 1;
    size_t index = trace_key_hash(key);
    for (;; index++) {
        struct trace *slot = &table->slots[index & mask];
        if (!slot->count || (slot->key.from.v == key.from.v && slot->key.to.v == key.to.v &&
                             slot->key.end.v == key.end.v))
            return slot;
    }
}

// `count` must be above 0.
static inline void trace_table_add(struct trace_table *table, struct trace_key key, uint64_t count,
                                   uint64_t mispredicts)
{
    if (3 * table->count >= 2 * table->capacity)
        trace_table_grow(table);
    struct trace *slot = trace_table_slot(table, key);
    if (!slot->count) {
        slot->key = key;
        table->count++;
    }
    slot->count += count;
    slot->mispredicts += mispredicts;
}

// Puts additions off until their slots have been fetched, as a large table misses the cache. Start
// with `count` at 0, and end with trace_batch_flush().
struct trace_batch {
    size_t count;
    struct {
        struct trace_table *table;
        struct trace trace;
    } waiting[32];
};

static inline void trace_batch_flush(struct trace_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct trace *trace = &batch->waiting[i].trace;
        trace_table_add(batch->waiting[i].table, trace->key, trace->count, trace->mispredicts);
    }
    batch->count = 0;
}

static inline void trace_batch_add(struct trace_batch *batch, struct trace_table *table,
                                   struct trace trace)
{
    if (table->capacity) {
        const struct trace *slot = &table->slots[trace_key_hash(trace.key) & (table->capacity - 1)];
        __builtin_prefetch(slot);
        __builtin_prefetch(&slot->mispredicts);
    }
    batch->waiting[batch->count].table = table;
    batch->waiting[batch->count].trace = trace;
    if (++batch->count == sizeof batch->waiting / sizeof *batch->waiting)
        trace_batch_flush(batch);
}

#define trace_table_each(slot, table)                                                              \
    for (const struct trace *slot = (table)->slots;                                                \
         slot && slot < (table)->slots + (table)->capacity; slot++)                                \
        if (slot->count)
