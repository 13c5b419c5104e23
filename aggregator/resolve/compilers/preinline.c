#include "aggregator/resolve/compilers/preinline.h"

#include "aggregator/resolve/compilers/call_graph.h"
#include "aggregator/resolve/compilers/count_summary.h"

#include <math.h>
#include <sys/param.h>

enum {
    // Cutoffs: a call as frequent as the first is as hot as can be, and one below the second cold.
    HOTTEST_MILLIONTHS = 100000,
    COLD_MILLIONTHS = 999999,
    // In bytes, and in proportion to how hot the call is.
    LARGEST_CALLEE = 150000,
    FAVOUR_OF_INLINED = 100, // if the compiler inlined it unaided
    // Of a function with all that it inlines.
    MOST_GROWTH = 12,
    SMALLEST_BUDGET = 100,
    LARGEST_BUDGET = 50000,
};

struct inliner {
    struct source_profile *profile;
    double hottest, cold;
};

static struct call_target *target_of(const struct record *callee, struct source_line **line)
{
    *line = vector_floor(&callee->caller->lines, key, callee->site);
    if (!*line || (*line)->key != callee->site)
        return NULL;
    vector_each (target, &(*line)->targets) {
        if (target->name == callee->name)
            return target;
    }
    return NULL;
}

static uint64_t calls_of(const struct record *callee)
{
    struct source_line *line;
    const struct call_target *target = target_of(callee, &line);
    return MAX(target ? target->count : 0, callee->head);
}

// Leaves `from` empty and unwritten. It must be no caller's callee any more.
// NOLINTNEXTLINE(misc-no-recursion): the depth of contexts is limited
static void merge_into(struct record *record, struct record *from)
{
    if (from->is_written)
        record_add(record, from);
    record->size = MAX(record->size, from->size);
    record->was_inlined |= from->was_inlined && record->caller->caller;
    vector_each (callee, &from->callees) {
        struct record *namesake = record_adopt_callee(record, *callee);
        if (namesake != *callee)
            merge_into(namesake, *callee);
    }
    record_clear_lines(from);
    vector_free(&from->callees);
    *from = (struct record){.name = from->name};
}

// Returns the function's own record, with all its contexts that no caller has inlined.
static struct record *gather(struct source_profile *profile, const struct graph_function *function)
{
    struct record *own = source_profile_callee(profile, &profile->root, 0, function->name);
    vector_each (slot, &function->records) {
        struct record *record = *slot;
        if (record == own || !record->caller || record->should_be_inlined)
            continue;
        record_detach(record);
        merge_into(own, record);
    }
    return own;
}

static bool is_worth_inlining(const struct inliner *inliner, const struct record *callee)
{
    double hotness =
        ((double)calls_of(callee) - inliner->cold) / (inliner->hottest - inliner->cold);
    if (!(hotness > 0))
        return !callee->size;
    double limit = LARGEST_CALLEE * fmin(hotness, 1) + 1;
    return callee->size <= limit * (callee->was_inlined ? FAVOUR_OF_INLINED : 1);
}

// Code of no size comes first, as it costs nothing. Then the most frequent, and then the smallest.
static bool goes_before(const struct record *a, const struct record *b)
{
    if (!a->size != !b->size)
        return !a->size;
    uint64_t calls = calls_of(a), other_calls = calls_of(b);
    return calls != other_calls ? calls > other_calls : a->size < b->size;
}

// The queue is sorted, with the next candidate at its end.
static void add_candidates(record_list *queue, const struct record *caller)
{
    vector_each (callee, &caller->callees) {
        if (!(*callee)->is_written)
            continue;
        size_t low = 0, high = queue->count;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (goes_before(*callee, queue->items[middle]))
                low = middle + 1;
            else
                high = middle;
        }
        vector_insert(queue, low, *callee);
    }
}

static void inline_into(const struct inliner *inliner, const struct record *function)
{
    uint64_t size = function->size;
    uint64_t budget = MAX(MIN(MOST_GROWTH * size, LARGEST_BUDGET), SMALLEST_BUDGET);
    AUTO_VECTOR record_list queue = {0};
    add_candidates(&queue, function);
    while (queue.count && size < budget) {
        struct record *callee = queue.items[--queue.count];
        if (!is_worth_inlining(inliner, callee))
            continue;
        callee->should_be_inlined = true;
        size += callee->size;
        add_candidates(&queue, callee);
    }
}

// Frees the records that were merged into others, and keeps each after its caller.
static void relist_records(struct source_profile *profile)
{
    vector_each (record, &profile->records) {
        if (!(*record)->caller)
            free(*record);
    }
    profile->records.count = 0;
    vector_each (callee, &profile->root.callees)
        vector_push(&profile->records, *callee);
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct record *caller = profile->records.items[i];
        vector_each (callee, &caller->callees)
            vector_push(&profile->records, *callee);
    }
}

void preinline_decide(struct source_profile *profile)
{
    AUTO_VECTOR record_list written = source_profile_outermost(profile);
    struct count_summary summary = count_summary_of(profile, &written);
    const struct inliner inliner = {profile,
                                    (double)count_summary_smallest(&summary, HOTTEST_MILLIONTHS),
                                    (double)count_summary_smallest(&summary, COLD_MILLIONTHS)};
    AUTO(call_graph_free) call_graph graph = call_graph_top_down(profile, (uint64_t)inliner.cold);
    vector_each (function, &graph) {
        const struct record *own = gather(profile, function);
        if (own->is_written)
            inline_into(&inliner, own);
    }
    relist_records(profile);
    profile->is_preinlined = true;
}

// The call is no longer one of its caller's lines.
static void remove_call(const struct record *callee)
{
    struct source_line *line;
    struct call_target *target = target_of(callee, &line);
    if (!target)
        return;
    struct record *caller = callee->caller;
    uint64_t calls = MIN(target->count, line->count);
    *target = line->targets.items[--line->targets.count];
    caller->total -= MIN(calls, caller->total);
    if ((line->count -= calls) || line->targets.count)
        return;
    vector_free(&line->targets);
    size_t index = (size_t)(line - caller->lines.items);
    vector_remove(&caller->lines, index);
}

// clang cannot inline a function of another file unless it optimises at link time, and that file's
// compiler then does not see these counts. So they are the function's own too.
static void copy_to_own_records(struct source_profile *profile)
{
    AUTO(source_profile_clear) struct source_profile copies = {0};
    vector_each (record, &profile->records)
        (*record)->is_also_own = (*record)->should_be_inlined && !(*record)->was_inlined;
    vector_each (record, &profile->records) {
        if (!(*record)->is_also_own)
            continue;
        struct record *copy = source_profile_callee(&copies, &copies.root, 0, (*record)->name);
        source_profile_add_with_inlined(&copies, copy, *record);
    }
    vector_each (copy, &copies.root.callees)
        source_profile_add_with_inlined(
            profile, source_profile_callee(profile, &profile->root, 0, (*copy)->name), *copy);
}

void preinline_nest(struct source_profile *profile)
{
    profile->has_contexts = false;
    for (size_t i = profile->records.count; i-- > 0;) {
        const struct record *record = profile->records.items[i];
        if (!record->should_be_inlined)
            continue;
        remove_call(record);
        record->caller->total += record->total;
    }
    copy_to_own_records(profile);
}
