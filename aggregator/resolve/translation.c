#include "aggregator/resolve/translation.h"

static struct site site_in_original(const struct function_table *table,
                                    const struct bat_function *part, uint32_t offset)
{
    const struct function *function = function_table_find(table, part->parent);
    return function ? (struct site){{function->start.v + offset}, function} : (struct site){0};
}

struct site translation_of_site(const struct function_table *table, struct site site,
                                bool is_source)
{
    const struct bat_function *part =
        site.function ? bat_find(&table->bat, site.function->start) : NULL;
    return part ? site_in_original(table, part, bat_translate(part, site_offset(site), is_source))
                : site;
}

bool translation_add_fall_throughs(const struct function_table *table,
                                   const struct linked_trace *trace, edge_list *edges)
{
    const struct function *function = trace->to.function;
    const struct bat_function *part = bat_find(&table->bat, function->start);
    if (!part)
        return false;
    // After a return, the range starts within the call, which may end a block.
    uint32_t first = site_offset(trace->to), last = (uint32_t)(trace->end.v - function->start.v);
    size_t at = vector_upper_bound(&part->entries, output, first - (trace->is_return && first));
    const struct bat_entry *entries = part->entries.items, *block = NULL;
    for (size_t i = at; !block && i-- > 0;)
        block = entries[i].is_branch ? NULL : &entries[i];
    for (; block && at < part->entries.count && entries[at].output <= last; at++) {
        if (entries[at].is_branch)
            continue;
        vector_push(edges, (struct edge){site_in_original(table, part, block->input),
                                         site_in_original(table, part, entries[at].input),
                                         trace->count, 0});
        block = &entries[at];
    }
    return true;
}
