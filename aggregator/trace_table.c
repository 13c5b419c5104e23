#include "aggregator/trace_table.h"

#include "base/vector.h"

#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
};

// Look-ups are random, so with small pages nearly each misses the TLB.
static void ask_for_huge_pages(void *memory, size_t size)
{
    size_t before = -(uintptr_t)memory % HUGE_PAGE;
    if (size >= before + HUGE_PAGE)
        madvise((char *)memory + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void trace_table_grow(struct trace_table *table)
{
    struct trace_table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 64;
    table->slots = xcalloc(table->capacity, sizeof *table->slots);
    ask_for_huge_pages(table->slots, table->capacity * sizeof *table->slots);
    trace_table_each (trace, &old)
        *trace_table_slot(table, trace->key) = *trace;
    free(old.slots);
}

void trace_table_add_all(struct trace_table *table, const struct trace_table *from)
{
    // Inserting in the order of a larger table's slots would pile them up in one run.
    while (table->capacity < from->capacity)
        trace_table_grow(table);
    trace_table_each (trace, from)
        trace_table_add(table, trace->key, trace->count, trace->mispredicts);
}

void trace_table_clear(struct trace_table *table)
{
    free(table->slots);
    *table = (struct trace_table){0};
}

static int compare_traces(const void *left, const void *right)
{
    const struct trace_key *a = left, *b = right;
    return COMPARE(a->from.v, b->from.v) ?: COMPARE(a->to.v, b->to.v) ?: COMPARE(a->end.v, b->end.v);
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
