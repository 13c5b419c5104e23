#include "aggregator/formats/fdata.h"

#include <inttypes.h>

// NULL for a name that the format has no way to hold.
static char *escaped_name(const struct function *function)
{
    AUTO_FREE char *name = function_bolt_name(function);
    if (strchr(name, '\n'))
        return NULL;
    char *escaped = xcalloc(strlen(name) + 1, 2), *out = escaped;
    for (const char *in = name; *in; in++) {
        if (*in == ' ' || *in == '\\')
            *out++ = '\\';
        *out++ = *in;
    }
    return escaped;
}

// `names` caches escaped names by function start.
static void write_site(FILE *out, struct u64_map *names, struct site site)
{
    const char *name = NULL;
    if (site.function) {
        struct u64_slot *slot = u64_map_insert(names, site.function->start.v);
        if (!slot->pointer)
            slot->pointer = escaped_name(site.function);
        name = slot->pointer;
    }
    if (name)
        fprintf(out, "1 %s %" PRIx32 " ", name, site_offset(site));
    else
        fputs("0 [unknown] 0 ", out);
}

void fdata_write(FILE *out, struct linked_profile *linked, const edge_list *edges)
{
    struct u64_map names = {0};
    vector_each (edge, edges) {
        write_site(out, &names, edge->from);
        write_site(out, &names, edge->to);
        fprintf(out, "%" PRIu64 " %" PRIu64 "\n", edge->mispredicts, edge->count);
    }
    if (linked->samples.count)
        fputs("no_lbr " PLAIN_SAMPLE_EVENT "\n", out);
    vector_each (sample, &linked->samples) {
        write_site(out, &names, sample->site);
        fprintf(out, "%" PRIu64 "\n", sample->count);
    }
    u64_map_each (slot, &names)
        free(slot->pointer);
    u64_map_clear(&names);
}
