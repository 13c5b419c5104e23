#include "aggregator/count/tally.h"

#include "aggregator/count/cleaning.h"

#include <stdatomic.h>

enum {
    STACK_IDS_AT_ONCE =
        1 << 20, // each thread reserves this many, so the atomic is seldom contended
};

static stack_id stack_id_of(struct tally *tally, const struct sample_event *sample)
{
    static _Atomic stack_id unused = STACK_IDS_AT_ONCE;
    if (sample->repeats > 1)
        return SEVERAL_STACKS;
    if (!tally->seen_in || (!sample->is_continuation && ++tally->seen_in % STACK_IDS_AT_ONCE == 0))
        tally->seen_in = atomic_fetch_add(&unused, STACK_IDS_AT_ONCE);
    return tally->seen_in;
}

static inline struct trace_table *table_of(struct tally *tally, struct binary *binary)
{
    if (!tally->is_private)
        return &binary->traces;
    struct u64_slot *slot = u64_map_insert(&tally->tables, (uintptr_t)binary);
    return slot->pointer = slot->pointer ?: xcalloc(1, sizeof(struct trace_table));
}

// The straight run that ends at the source of a branch.
struct run_end {
    run_addr address; // 0 if it is not known
    struct place place;
    uint64_t latest_start;
};

// A range must contain the addresses at which the kernel was entered and left. After a signal it
// does not, and is dropped.
static void pass_through_kernel(struct run_end *end, const struct branch *entry)
{
    uint64_t user = is_kernel(entry->from) ? entry->to.v : entry->from.v;
    if (!is_kernel((run_addr){user}))
        end->latest_start = user <= end->latest_start ? user : 0;
}

static inline enum fate fate_of_run(run_addr address, struct place start, const struct run_end *end)
{
    if (!start.binary)
        return start.fate;
    bool straight = end->place.binary == start.binary && address.v <= end->latest_start &&
                    end->place.offset.v - start.offset.v == end->address.v - address.v;
    return straight ? FATE_USED : FATE_IMPOSSIBLE;
}

// SPE samples taken and untaken branches alike, so counting the range for each would favour its
// start. Only the taken branch that ends a range counts it. NOLINTNEXTLINE(misc-no-recursion)
static void tally_branch_and_run(struct tally *tally, struct locator *locator,
                                 const struct sample_event *sample)
{
    const struct branch *entry = sample->branches;
    uint64_t observed = sample_observed(sample);
    if (entry->flags & BRANCH_NOT_TAKEN) {
        tally->branches[FATE_WITHIN_RANGE] += observed;
        return;
    }
    struct sample_event alone = *sample;
    alone.branch_count = 1;
    tally_stack(tally, *locator, &alone);
    if (entry_is_wrong_path(entry))
        return;
    struct place start = locate(locator, entry[1].to);
    struct run_end end = {entry->from, locate(locator, entry->from), entry->from.v};
    enum fate fate = fate_of_run(entry[1].to, start, &end);
    tally->ranges[fate] += observed;
    if (fate == FATE_USED)
        trace_table_add_trace(table_of(tally, start.binary),
                              (struct trace){{{RUN_FROM_WITHIN}, start.offset, end.place.offset},
                                             sample_count(sample),
                                             0,
                                             observed,
                                             observed > 1 ? SEVERAL_STACKS : tally->seen_in});
}

// Whether entry_fate() accepts every address in the mapping.
static bool is_wholly_usable(const struct mapping *mapping, bool kernel)
{
    run_addr last = {mapping->start.v + mapping->size - 1};
    return mapping->start.v && mapping->start.v <= last.v && is_kernel(mapping->start) == kernel &&
           is_kernel(last) == kernel;
}

// The fast path. Counts the entries after index `newer` for as long as they need no cleaning and
// they and their ranges stay in `mapping`. Returns how many it counted.
static inline size_t tally_ordinary(struct trace_batch *batch, struct trace_table *table,
                                    const struct mapping *mapping,
                                    const struct sample_event *sample, stack_id seen_in,
                                    size_t newer)
{
    const uint64_t start = mapping->start.v, size = mapping->size, offset = mapping->offset.v;
    const uint64_t count = sample_count(sample), observed = sample_observed(sample);
    const struct branch *first = &sample->branches[newer + 1], *entry = first;
    const struct branch *oldest = &sample->branches[sample->branch_count - 1];
    for (uint64_t end = entry[-1].from.v - start; entry < oldest; entry++) {
        uint64_t from = entry->from.v - start, to = entry->to.v - start;
        if (from >= size || to > end || entry->flags & BRANCH_ABORTED ||
            entry_is_wrong_path(entry) || ((from < to) & (entry->from.v == entry[1].from.v)))
            break;
        trace_batch_add(batch, table,
                        (struct trace){{{offset + from}, {offset + to}, {offset + end}},
                                       count,
                                       entry->flags & BRANCH_MISPREDICTED ? count : 0,
                                       observed,
                                       seen_in});
        end = from;
    }
    return (size_t)(entry - first);
}

// NOLINTNEXTLINE(misc-no-recursion): once, for a stack of one
void tally_stack(struct tally *tally, struct locator locator, const struct sample_event *sample)
{
    if (stack_is_branch_and_run(sample)) {
        tally_branch_and_run(tally, &locator, sample);
        return;
    }
    struct run_end end = {0};
    uint64_t count = sample_count(sample), observed = sample_observed(sample);
    stack_id seen_in = stack_id_of(tally, sample);
    struct trace_batch batch;
    batch.count = 0;
    const struct binary *last = NULL;
    struct trace_table *table = NULL;
    for (size_t i = 0; i < sample->branch_count; i++) {
        const struct branch *entry = &sample->branches[i];
        enum fate fate = entry_fate(sample, i, locator.kernel);
        if (fate != FATE_USED) {
            tally->branches[fate] += observed;
            if (fate == FATE_KERNEL)
                pass_through_kernel(&end, entry);
            end.address.v = fate_leaves_gap(fate) ? 0 : end.address.v;
            continue;
        }
        struct place to = locate(&locator, entry->to), from = locate(&locator, entry->from);
        struct trace_key key = {{NO_OFFSET}, to.offset, {NO_OFFSET}};
        if (end.address.v) {
            fate = fate_of_run(entry->to, to, &end);
            tally->ranges[fate] += observed;
            key.end.v = fate == FATE_USED ? end.place.offset.v : NO_OFFSET;
        }
        uint64_t mispredicted = entry->flags & BRANCH_MISPREDICTED ? count : 0;
        if (from.binary == to.binary)
            key.from = from.offset;
        else if (from.binary)
            trace_batch_add(&batch, table_of(tally, from.binary),
                            (struct trace){{from.offset, {NO_OFFSET}, {NO_OFFSET}},
                                           count,
                                           mispredicted,
                                           observed,
                                           seen_in});
        if (to.binary && to.binary != last) {
            table = table_of(tally, to.binary);
            last = to.binary;
            table->stacks += table->latest_stack != seen_in;
            table->latest_stack = seen_in;
        }
        if (to.binary)
            trace_batch_add(&batch, table,
                            (struct trace){key, count, mispredicted, observed, seen_in});
        tally->branches[to.binary ? FATE_USED : from.fate] += observed;
        if (to.binary && from.binary == to.binary &&
            is_wholly_usable(&locator.last, locator.kernel)) {
            size_t ordinary = tally_ordinary(&batch, table, &locator.last, sample, seen_in, i);
            tally->branches[FATE_USED] += ordinary * observed;
            tally->ranges[FATE_USED] += ordinary * observed;
            entry = &sample->branches[i += ordinary];
            from = locate(&locator, entry->from);
        }
        // Hardware may record the way into the kernel and not the way out.
        bool enters_kernel = locator.kernel && !is_kernel(entry->from);
        end = (struct run_end){{enters_kernel ? 0 : entry->from.v}, from, entry->from.v};
    }
    trace_batch_flush(&batch);
}

size_t tally_bytes(const struct tally *tally)
{
    size_t capacity = 0;
    u64_map_each (slot, &tally->tables)
        capacity += ((const struct trace_table *)slot->pointer)->capacity;
    return capacity * TRACE_TABLE_BYTES_EACH;
}

void tally_hand_in(struct tally *tally, struct tally *sum)
{
    u64_map_each (slot, &tally->tables) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the key is its address
        trace_table_add_all(&((struct binary *)slot->key)->traces, slot->pointer, 1);
        trace_table_clear(slot->pointer);
        free(slot->pointer);
    }
    u64_map_clear(&tally->tables);
    for (size_t fate = 0; fate < FATE_COUNT; fate++) {
        sum->branches[fate] += tally->branches[fate];
        sum->ranges[fate] += tally->ranges[fate];
    }
    *tally = (struct tally){.is_private = true};
}
