#include "aggregator/resolve/edges.h"

#include "aggregator/resolve/translation.h"

// A translated site may lie beyond its function.
static int compare_sites(struct site a, struct site b)
{
    return COMPARE(a.address.v, b.address.v) ?: COMPARE(site_offset(a), site_offset(b));
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return compare_sites(a->from, b->from) ?: compare_sites(a->to, b->to);
}

static struct site known_or_zero(struct site site)
{
    return site.function ? site : (struct site){0};
}

// A call that ends a block leads on to the next block when the callee returns.
static bool continues_after_call(const struct flow *flow, const struct linked_trace *trace)
{
    uint32_t start = site_offset(trace->to);
    if (!start || trace->from.function == trace->to.function || !flow_starts_block(flow, start))
        return false;
    // From outside the binary we cannot tell a return from a jump to an entry or a landing pad.
    if (!trace->is_return && flow->marks[start].entry)
        return false;
    return insn_is_call(flow_kind_at(flow, flow_previous(flow, start)));
}

link_addr edges_range_start(struct linked_profile *linked, const struct linked_trace *trace)
{
    const struct flow *flow = flow_cache_get(&linked->flows, trace->to.function);
    if (!continues_after_call(flow, trace))
        return trace->to.address;
    return (link_addr){flow->function->start.v + flow_previous(flow, site_offset(trace->to))};
}

// A block is entered by falling through from one place only, so its address keys the edge.
static void count_fall_throughs(struct linked_profile *linked, const struct linked_trace *trace,
                                struct u64_map *fall_throughs)
{
    const struct function *function = trace->to.function;
    if (function_is_plt(function))
        return;
    const struct flow *flow = flow_cache_get(&linked->flows, function);
    uint32_t start = (uint32_t)(edges_range_start(linked, trace).v - function->start.v);
    for (uint32_t offset = start + 1; function->start.v + offset <= trace->end.v; offset++) {
        if (flow_starts_block(flow, offset))
            u64_map_insert(fall_throughs, function->start.v + offset)->count += trace->count;
    }
}

static struct edge fall_through_to(struct linked_profile *linked, link_addr block, uint64_t count)
{
    struct site to = {block, function_table_find(&linked->functions, block)};
    uint32_t previous = flow_previous(flow_cache_get(&linked->flows, to.function), site_offset(to));
    return (struct edge){{{to.function->start.v + previous}, to.function}, to, count, 0};
}

void edges_derive(struct linked_profile *linked, edge_list *edges)
{
    const struct function_table *table = &linked->functions;
    AUTO(u64_map_clear) struct u64_map fall_throughs = {0};
    vector_each (trace, &linked->traces) {
        if (trace->has_branch && !trace->is_return)
            vector_push(edges,
                        (struct edge){translation_of_site(table, known_or_zero(trace->from), true),
                                      translation_of_site(table, known_or_zero(trace->to), false),
                                      trace->count, trace->mispredicts});
        if (trace->has_range && !translation_add_fall_throughs(table, trace, edges))
            count_fall_throughs(linked, trace, &fall_throughs);
    }
    u64_map_each (slot, &fall_throughs)
        vector_push(edges, fall_through_to(linked, (link_addr){slot->key}, slot->count));

    vector_sort(edges, compare_edges);
    size_t kept = 0;
    vector_each (edge, edges) {
        struct edge *last = kept ? &edges->items[kept - 1] : NULL;
        if (last && compare_edges(last, edge) == 0) {
            last->count += edge->count;
            last->mispredicts += edge->mispredicts;
        } else {
            edges->items[kept++] = *edge;
        }
    }
    edges->count = kept;
}
