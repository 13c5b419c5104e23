#include "aggregator/model/provenance.h"

#include "base/memory.h"

#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

void provenance_add(struct provenance *sum, const struct provenance *added)
{
    if (!added->pieces)
        return;
    sum->start = sum->pieces ? MIN(sum->start, added->start) : added->start;
    sum->end = MAX(sum->end, added->end);
    sum->pieces += added->pieces;
    sum->recorded_ms += added->recorded_ms;
    u64_map_each (host, &added->hosts)
        u64_map_insert(&sum->hosts, host->key);
}

void provenance_clear(struct provenance *provenance)
{
    u64_map_clear(&provenance->hosts);
    *provenance = (struct provenance){0};
}

char *provenance_describe(const struct provenance *provenance)
{
    char start[64] = "";
    struct tm fields = {0};
    gmtime_r(&(time_t){(time_t)provenance->start}, &fields);
    strftime(start, sizeof start, "%F %R UTC", &fields);
    return xasprintf("%" PRIu64 " piece%s from %zu host%s, over %.1f hours from %s (%.2f hours "
                     "of recording)",
                     provenance->pieces, provenance->pieces == 1 ? "" : "s",
                     provenance->hosts.count, provenance->hosts.count == 1 ? "" : "s",
                     (double)(provenance->end - provenance->start) / 3600, start,
                     (double)provenance->recorded_ms / 3.6e6);
}
