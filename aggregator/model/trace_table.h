// Counts traces. A trace is a taken branch with the straight run of code that followed it, so one
// look-up counts both, and the writers still know how each run was entered.
#pragma once

#include "base/memory.h"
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

// Tells one sample from all others that this process has counted.
typedef uint64_t stack_id;
#define SEVERAL_STACKS 0   // or how many is not known
#define ONE_STORED_STACK 1 // one sample, of a stored profile

// For a count that was read as a sum: only a single observation surely came from a single stack.
static inline stack_id stack_id_of_sum(uint64_t observed)
{
    return observed == 1 ? ONE_STORED_STACK : SEVERAL_STACKS;
}

struct trace {
    struct trace_key key;
    uint64_t count, mispredicts; // weighted
    uint64_t observed;           // how often it was in a sample, which says how sure `count` is
    stack_id seen_in;            // the only sample that held it, if there is one
};

// Updates `seen_in`. Call it before raising `observed`.
static inline void trace_note_stack(struct trace *trace, stack_id seen_in)
{
    bool is_alone =
        (trace->observed == 0) | ((trace->seen_in == seen_in) & (seen_in != ONE_STORED_STACK));
    trace->seen_in = is_alone ? seen_in : SEVERAL_STACKS;
}

// A table of plain samples has their offsets as `from`.
static inline struct trace_key plain_sample_key(file_off offset)
{
    return (struct trace_key){offset, offset, offset};
}

// All zeros is an empty table. The traces are in the order that they first came, which keeps the
// hot ones, and those that follow each other, in few pages.
struct trace_table {
    struct trace *traces;
    // A hash table of twice the capacity. A slot is 0, or has 1 + the trace's position in the bits
    // of trace_table_mask(), and more of its hash in the others.
    uint32_t *index;
    size_t capacity, count;
    uint64_t stacks;       // how many stacks had a branch into this binary
    stack_id latest_stack; // the last of those stacks
};

#define TRACE_TABLE_BYTES_EACH (sizeof(struct trace) + 2 * sizeof(uint32_t)) // of its capacity

// For a key that is not in the table yet. Its counts start at 0.
struct trace *trace_table_append(struct trace_table *table, struct trace_key key);
// In both, `factor` multiplies the weighted counts.
void trace_table_add_all(struct trace_table *table, const struct trace_table *from,
                         uint64_t factor);
void trace_table_scale(struct trace_table *table, uint64_t factor);
// Rounds, and leaves no count below its observations.
void trace_table_reweigh(struct trace_table *table, double factor);
void trace_table_clear(struct trace_table *table);
// A new array of `table->count` traces, ordered by key.
struct trace *trace_table_sorted(const struct trace_table *table);

static inline uint32_t trace_key_hash(struct trace_key key)
{
    return (uint32_t)hash_u64(key.from.v ^ key.to.v << 20 ^ key.end.v << 40);
}

static inline uint32_t trace_table_mask(const struct trace_table *table)
{
    return (uint32_t)(2 * table->capacity - 1);
}

static inline struct trace *trace_table_find_hashed(const struct trace_table *table,
                                                    const struct trace_key *key, uint32_t hash)
{
    if (!table->count)
        return NULL;
    uint32_t mask = trace_table_mask(table);
    for (uint32_t at = hash, slot; (slot = table->index[at & mask]); at++) {
        if ((slot ^ hash) & ~mask)
            continue;
        struct trace *trace = &table->traces[(slot & mask) - 1];
        if (trace->key.from.v == key->from.v && trace->key.to.v == key->to.v &&
            trace->key.end.v == key->end.v)
            return trace;
    }
    return NULL;
}

// NULL if there is none. An addition may move the traces.
static inline const struct trace *trace_table_find(const struct trace_table *table,
                                                   struct trace_key key)
{
    return trace_table_find_hashed(table, &key, trace_key_hash(key));
}

// Finds it, or adds it with counts of 0.
static inline struct trace *trace_table_entry(struct trace_table *table, struct trace_key key)
{
    return trace_table_find_hashed(table, &key, trace_key_hash(key))
               ?: trace_table_append(table, key);
}

static inline void trace_table_add_hashed(struct trace_table *table, const struct trace *added,
                                          uint32_t hash)
{
    struct trace *trace =
        trace_table_find_hashed(table, &added->key, hash) ?: trace_table_append(table, added->key);
    trace_note_stack(trace, added->seen_in);
    trace->count += added->count;
    trace->mispredicts += added->mispredicts;
    trace->observed += added->observed;
}

// Its counts must be above 0.
static inline void trace_table_add_trace(struct trace_table *table, struct trace trace)
{
    trace_table_add_hashed(table, &trace, trace_key_hash(trace.key));
}

// For counts that are as observed.
static inline void trace_table_add(struct trace_table *table, struct trace_key key, uint64_t count,
                                   uint64_t mispredicts)
{
    trace_table_add_trace(table, (struct trace){key, count, mispredicts, count, SEVERAL_STACKS});
}

// Batches additions in order to prefetch their index slots, and then their traces, as a large table
// misses the cache. Start with `count` at 0, and end with trace_batch_flush().
struct trace_batch {
    size_t count;
    struct waiting_trace {
        struct trace_table *table;
        struct trace trace;
        uint32_t hash;
    } waiting[32];
};

static inline void trace_batch_flush(struct trace_batch *batch)
{
    const struct waiting_trace *end = batch->waiting + batch->count;
    for (const struct waiting_trace *next = batch->waiting; next < end; next++) {
        const struct trace_table *table = next->table;
        uint32_t mask = trace_table_mask(table);
        uint32_t slot = table->count ? table->index[next->hash & mask] : 0;
        if (slot) {
            __builtin_prefetch(&table->traces[(slot & mask) - 1]);
            __builtin_prefetch(&table->traces[(slot & mask) - 1].seen_in);
        }
    }
    for (const struct waiting_trace *next = batch->waiting; next < end; next++)
        trace_table_add_hashed(next->table, &next->trace, next->hash);
    batch->count = 0;
}

static inline void trace_batch_add(struct trace_batch *batch, struct trace_table *table,
                                   struct trace trace)
{
    uint32_t hash = trace_key_hash(trace.key);
    if (table->count)
        __builtin_prefetch(&table->index[hash & trace_table_mask(table)]);
    batch->waiting[batch->count] = (struct waiting_trace){table, trace, hash};
    if (++batch->count == COUNT_OF(batch->waiting))
        trace_batch_flush(batch);
}

#define trace_table_each(item, table)                                                              \
    for (const struct trace *item = (table)->traces;                                               \
         item && item < (table)->traces + (table)->count; item++)
