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

static char *length_of(double seconds)
{
    if (seconds < 60)
        return xasprintf("%.0f seconds", seconds);
    return seconds < 3600 ? xasprintf("%.1f minutes", seconds / 60)
                          : xasprintf("%.1f hours", seconds / 3600);
}

char *provenance_describe(const struct provenance *provenance)
{
    char start[64] = "";
    struct tm fields = {0};
    gmtime_r(&(time_t){(time_t)provenance->start}, &fields);
    strftime(start, sizeof start, "%F %R UTC", &fields);
    AUTO_FREE char *span = length_of((double)(provenance->end - provenance->start)),
                   *recorded = length_of((double)provenance->recorded_ms / 1000);
    return xasprintf("%" PRIu64 " piece%s from %zu host%s, over %s from %s (%s of recording)",
                     provenance->pieces, provenance->pieces == 1 ? "" : "s",
                     provenance->hosts.count, provenance->hosts.count == 1 ? "" : "s", span, start,
                     recorded);
}
