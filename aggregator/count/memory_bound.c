#include "aggregator/count/memory_bound.h"

enum {
    BINARY_OVERHEAD = 1024, // bytes for its paths, its image and malloc's headers
};

static int hottest_first(const void *left, const void *right)
{
    const struct binary *const *a = left, *const *b = right;
    return COMPARE((*b)->samples, (*a)->samples);
}

void aggregator_release_idle_binaries(struct aggregator *aggregator)
{
    aggregator_gather(aggregator);
    AUTO(u64_map_clear) struct u64_map wanted = {0};
    processes_list_binaries(&aggregator->processes, &wanted);
    AUTO_VECTOR VECTOR(struct binary *) idle = {0};
    struct profile *profile = aggregator->profile;
    size_t kept = 0;
    vector_each (slot, &profile->binaries) {
        struct binary *binary = *slot;
        bool mapped = u64_map_find(&wanted, (uintptr_t)binary);
        if (!mapped && !binary_was_hit(binary)) {
            binary_destroy(binary);
            continue;
        }
        profile->binaries.items[kept++] = binary;
        u64_map_insert(&wanted, (uintptr_t)binary);
        if (!mapped)
            call_sites_close(TAKE(binary->call_sites));
        if (!mapped && binary->image)
            vector_push(&idle, binary);
    }
    profile->binaries.count = kept;
    mapped_files_keep_only(&aggregator->processes.files, &wanted);

    vector_sort(&idle, hottest_first);
    for (size_t i = IDLE_FILE_LIMIT; i < idle.count; i++)
        elf_image_close(TAKE(idle.items[i]->image));
}

struct usage {
    size_t bytes, largest_growth;
};

// Growth is the size that a table will have once it doubles. Only the largest is budgeted for.
static void add_table(struct usage *usage, size_t bytes, bool grows_soon)
{
    usage->bytes += bytes;
    if (grows_soon && 2 * bytes > usage->largest_growth)
        usage->largest_growth = 2 * bytes;
}

size_t aggregator_bytes_needed(const struct aggregator *aggregator)
{
    struct usage usage = {.bytes = processes_bytes(&aggregator->processes)};
    vector_each (slot, &aggregator->profile->binaries) {
        const struct binary *binary = *slot;
        usage.bytes += BINARY_OVERHEAD;
        const struct context_tree *tree = &binary->contexts;
        const struct trace_table *tables[] = {&binary->traces,        &tree->index,
                                              &tree->ranges,          &tree->calls,
                                              &binary->plain_samples, &binary->control_samples};
        for (size_t i = 0; i < COUNT_OF(tables); i++)
            add_table(&usage, tables[i]->capacity * TRACE_TABLE_BYTES_EACH,
                      4 * tables[i]->count >= 3 * tables[i]->capacity);
        add_table(&usage, tree->contexts.capacity * sizeof(struct context), true);
    }
    // A helper thread's tables will grow to about the profile's size, but may be far larger while
    // their counts have not been handed in.
    size_t own = usage.bytes + usage.largest_growth;
    size_t expected = own * tally_threads_count(aggregator->tally_threads);
    size_t held = tally_threads_bytes(aggregator->tally_threads);
    return own + (expected > held ? expected : held);
}
