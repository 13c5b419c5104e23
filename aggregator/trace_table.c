#include "aggregator/trace_table.h"

#include "base/vector.h"

void trace_table_grow(struct trace_table *table)
{
    struct trace_table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 64;
    table->slots = xcalloc(table->capacity, sizeof *table->slots);
    trace_table_each (trace, &old)
        *trace_table_slot(table, trace->key) = *trace;
    free(old.slots);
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
