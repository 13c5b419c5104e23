#include "aggregator/model/trace_table.h"

#include "aggregator/model/worth.h"

#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    CAPACITY_LIMIT = 1 << 30, // 64 GiB; a slot of the index has 32 bits
};

// Look-ups are random, so with small pages nearly each misses the TLB.
static void ask_for_huge_pages(void *memory, size_t size)
{
    size_t before = -(uintptr_t)memory % HUGE_PAGE;
    if (size >= before + HUGE_PAGE)
        madvise((char *)memory + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

static void put_in_index(struct trace_table *table, size_t position)
{
    uint32_t mask = trace_table_mask(table);
    uint32_t hash = trace_key_hash(table->traces[position].key), at = hash;
    while (table->index[at & mask])
        at++;
    table->index[at & mask] = (hash & ~mask) | (uint32_t)(position + 1);
}

static void grow(struct trace_table *table)
{
    if (table->capacity == CAPACITY_LIMIT)
        out_of_memory();
    table->capacity = table->capacity ? 2 * table->capacity : 32;
    free(table->index);
    table->traces = xreallocarray(table->traces, table->capacity, sizeof *table->traces);
    table->index = xcalloc(2 * table->capacity, sizeof *table->index);
    ask_for_huge_pages(table->traces, table->capacity * sizeof *table->traces);
    ask_for_huge_pages(table->index, 2 * table->capacity * sizeof *table->index);
    for (size_t position = 0; position < table->count; position++)
        put_in_index(table, position);
}

struct trace *trace_table_append(struct trace_table *table, struct trace_key key)
{
    if (table->count == table->capacity)
        grow(table);
    table->traces[table->count] = (struct trace){.key = key};
    put_in_index(table, table->count);
    return &table->traces[table->count++];
}

void trace_table_add_all(struct trace_table *table, const struct trace_table *from, uint64_t factor)
{
    table->stacks = count_add(table->stacks, from->stacks, 1);
    trace_table_each (added, from) {
        struct trace *trace = trace_table_entry(table, added->key);
        trace_note_stack(trace, added->seen_in);
        trace->count = count_add(trace->count, added->count, factor);
        trace->mispredicts = count_add(trace->mispredicts, added->mispredicts, factor);
        trace->observed = count_add(trace->observed, added->observed, 1);
    }
}

void trace_table_scale(struct trace_table *table, uint64_t factor)
{
    for (size_t i = 0; factor != 1 && i < table->count; i++) {
        struct trace *trace = &table->traces[i];
        trace->count = count_add(0, trace->count, factor);
        trace->mispredicts = count_add(0, trace->mispredicts, factor);
    }
}

void trace_table_reweigh(struct trace_table *table, double factor)
{
    for (size_t i = 0; i < table->count; i++) {
        struct trace *trace = &table->traces[i];
        uint64_t count = count_times(trace->count, factor);
        trace->count = count > trace->observed ? count : trace->observed;
        trace->mispredicts = count_times(trace->mispredicts, factor);
    }
}

void trace_table_clear(struct trace_table *table)
{
    free(table->traces);
    free(table->index);
    *table = (struct trace_table){0};
}

static int compare_traces(const void *left, const void *right)
{
    const struct trace_key *a = left, *b = right;
    int order = COMPARE(a->from.v, b->from.v) ?: COMPARE(a->to.v, b->to.v);
    return order ?: COMPARE(a->end.v, b->end.v);
}

struct trace *trace_table_sorted(const struct trace_table *table)
{
    struct trace *traces = xcalloc(table->count, sizeof *traces);
    size_t count = 0;
    trace_table_each (trace, table)
        traces[count++] = *trace;
    qsort(traces, count, sizeof *traces, compare_traces);
    return traces;
}
