#include "aggregator/resolve/compilers/tail_calls.h"

enum {
    LONGEST_PATH = 64,
    MANY = 2,
};

struct search {
    struct tail_calls *calls;
    const struct function *goal;
    struct u64_map ways; // from each function that was reached; 0 while it is being searched
    link_addr_list path, found;
};

static int compare_entries(const void *left, const void *right)
{
    const struct transfer *a = left, *b = right;
    return COMPARE(a->from.address.v, b->from.address.v)
               ?: COMPARE(a->to.address.v, b->to.address.v);
}

void tail_calls_init(struct tail_calls *calls, struct flow_cache *flows,
                     const transfer_list *entries)
{
    *calls = (struct tail_calls){.flows = flows};
    vector_each (entry, entries) {
        if (entry->from.function)
            vector_push(&calls->entries, *entry);
    }
    vector_sort(&calls->entries, compare_entries);
    size_t kept = 0;
    vector_each (entry, &calls->entries) {
        if (!kept || compare_entries(entry, &calls->entries.items[kept - 1]))
            calls->entries.items[kept++] = *entry;
    }
    calls->entries.count = kept;
}

void tail_calls_deinit(struct tail_calls *calls)
{
    vector_free(&calls->entries);
    u64_map_each (slot, &calls->paths) {
        vector_free((link_addr_list *)slot->pointer);
        free(slot->pointer);
    }
    u64_map_clear(&calls->paths);
}

// The entries whose source lies in the range are those from the result up to `*end`.
static size_t entries_in(const struct tail_calls *calls, link_addr start, uint64_t size,
                         size_t *end)
{
    *end = vector_upper_bound(&calls->entries, from.address.v, start.v + size - 1);
    return vector_upper_bound(&calls->entries, from.address.v, start.v - 1);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by LONGEST_PATH
static uint64_t count_ways(struct search *search, const struct function *function)
{
    if (function == search->goal) {
        search->found.count = 0;
        vector_each (jump, &search->path)
            vector_push(&search->found, *jump);
        return 1;
    }
    const struct u64_slot *known = u64_map_find(&search->ways, (uintptr_t)function);
    if (known || search->path.count == LONGEST_PATH)
        return known ? known->count : 0;
    u64_map_insert(&search->ways, (uintptr_t)function);
    const struct flow *flow = flow_cache_get(search->calls->flows, function);
    uint64_t ways = 0;
    for (size_t end, i = entries_in(search->calls, function->start, function->size, &end);
         i < end && ways < MANY; i++) {
        const struct transfer *jump = &search->calls->entries.items[i];
        if (insn_is_call(flow_kind_at(flow, site_offset(jump->from))))
            continue;
        vector_push(&search->path, jump->from.address);
        ways += count_ways(search, jump->to.function);
        search->path.count--;
    }
    return u64_map_insert(&search->ways, (uintptr_t)function)->count = ways;
}

static link_addr_list find_path(struct tail_calls *calls, link_addr call,
                                const struct function *callee)
{
    struct search search = {calls, .goal = callee};
    uint64_t ways = 0;
    for (size_t end, i = entries_in(calls, call, 1, &end); i < end && ways < MANY; i++)
        ways += count_ways(&search, calls->entries.items[i].to.function);
    u64_map_clear(&search.ways);
    vector_free(&search.path);
    if (ways != 1)
        vector_free(&search.found);
    return search.found;
}

const link_addr_list *tail_calls_between(struct tail_calls *calls, link_addr call,
                                         const struct function *callee)
{
    uint64_t index = (uint64_t)(callee - calls->flows->table->functions.items);
    struct u64_slot *slot = u64_map_insert(&calls->paths, call.v << 32 ^ index);
    if (!slot->pointer) {
        link_addr_list *path = xcalloc(1, sizeof *path);
        *path = find_path(calls, call, callee);
        slot->pointer = path;
    }
    return slot->pointer;
}
