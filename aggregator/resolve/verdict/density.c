#include "aggregator/resolve/verdict/density.h"

struct function_use {
    double density;
    uint64_t bytes, count;
    bool hit;
};

static int densest_first(const void *left, const void *right)
{
    const struct function_use *a = left, *b = right;
    return COMPARE(b->density, a->density) ?: COMPARE(b->count, a->count);
}

static void note_use(const struct linked_profile *linked, struct function_use *uses,
                     const struct function *function, uint64_t bytes, uint64_t count)
{
    if (!function)
        return;
    struct function_use *use = &uses[function - linked->functions.functions.items];
    use->hit = true;
    use->bytes += bytes;
    use->count += count;
    use->density = function->size ? (double)use->bytes / function->size : 0;
}

struct coverage coverage_measure(struct linked_profile *linked, const edge_list *edges)
{
    size_t function_count = linked->functions.functions.count;
    AUTO_FREE struct function_use *uses = xcalloc(function_count, sizeof *uses);
    vector_each (trace, &linked->traces) {
        if (trace->has_range)
            note_use(linked, uses, trace->to.function,
                     trace->observed * (trace->end.v - trace->to.address.v), 0);
    }
    vector_each (edge, edges) {
        note_use(linked, uses, edge->from.function, 0, edge->count);
        note_use(linked, uses, edge->to.function, 0, 0);
    }
    // A plain sample stands for its whole block.
    vector_each (sample, &linked->samples) {
        const struct flow *flow = flow_cache_get(&linked->flows, sample->site.function);
        note_use(linked, uses, sample->site.function,
                 sample->observed * flow_block_size(flow, site_offset(sample->site)),
                 sample->count);
    }

    struct coverage coverage = {0};
    size_t counted = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < function_count; i++) {
        if (function_is_plt(&linked->functions.functions.items[i]))
            continue;
        coverage.functions_hit += uses[i].hit;
        if (uses[i].bytes && uses[i].count) {
            total += uses[i].count;
            uses[counted++] = uses[i];
        }
    }
    qsort(uses, counted, sizeof *uses, densest_first);
    uint64_t covered = 0;
    for (size_t i = 0; i < counted && (double)covered < 0.99 * (double)total; i++) {
        covered += uses[i].count;
        coverage.density = uses[i].density;
    }
    return coverage;
}
