#include "aggregator/resolve/compilers/count_summary.h"

#include "aggregator/model/worth.h"

#include <sys/param.h>

typedef VECTOR(uint64_t) count_list;

// NOLINTNEXTLINE(misc-no-recursion): the depth of scopes is limited
static void list_counts(const struct record *record, count_list *counts)
{
    vector_each (line, &record->lines)
        vector_push(counts, line->count);
    vector_each (callee, &record->callees) {
        if ((*callee)->is_written && !(*callee)->is_also_own)
            list_counts(*callee, counts);
    }
}

static void fill_cutoffs(struct count_summary *summary, const count_list *counts)
{
    static const uint32_t MILLIONTHS[CUTOFF_COUNT] = {
        10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
        800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999};
    uint64_t sum = 0, smallest = 0;
    size_t taken = 0;
    for (size_t i = 0; i < CUTOFF_COUNT; i++) {
        uint64_t wanted = (uint64_t)((unsigned __int128)summary->total * MILLIONTHS[i] / 1000000);
        while (taken < counts->count && (sum < wanted || counts->items[taken] == smallest)) {
            smallest = counts->items[taken++];
            sum += smallest;
        }
        summary->cutoffs[i] = (struct cutoff){MILLIONTHS[i], smallest, taken};
    }
}

struct count_summary count_summary_of(const struct source_profile *profile,
                                      const record_list *outermost)
{
    // Contexts divide a function's counts, which must not lower the bar for being hot.
    AUTO(source_profile_clear) struct source_profile merged = {0};
    record_list records = *outermost;
    if (profile->has_contexts) {
        vector_each (record, outermost)
            record_add(source_profile_callee(&merged, &merged.root, 0, (*record)->name), *record);
        records = merged.records;
    }
    struct count_summary summary = {.functions = records.count};
    AUTO_VECTOR count_list counts = {0};
    vector_each (record, &records) {
        summary.largest_head = MAX(summary.largest_head, (*record)->head);
        list_counts(*record, &counts);
    }
    vector_sort(&counts, counts_largest_first);
    vector_each (count, &counts)
        summary.total += *count;
    summary.largest = counts.count ? counts.items[0] : 0;
    summary.lines = counts.count;
    fill_cutoffs(&summary, &counts);
    return summary;
}

uint64_t count_summary_smallest(const struct count_summary *summary, uint32_t millionths)
{
    const struct cutoff *cutoff = summary->cutoffs;
    while (cutoff->millionths < millionths)
        cutoff++;
    return cutoff->smallest;
}
