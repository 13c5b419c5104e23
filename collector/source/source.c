#include "collector/source/source.h"

#include "base/memory.h"

#include <string.h>

const char *tracker_kind_name(enum tracker_kind kind)
{
    static const char *const names[] = {[TRACKER_AUTO] = "auto",
                                        [TRACKER_BPF] = "bpf",
                                        [TRACKER_PERF] = "perf",
                                        [TRACKER_PROC] = "proc"};
    return names[kind];
}

struct error *tracker_kind_parse(const char *name, enum tracker_kind *kind)
{
    for (*kind = TRACKER_AUTO; *kind < TRACKER_PROC; ++*kind) {
        if (strcmp(name, tracker_kind_name(*kind)) == 0)
            return NULL;
    }
    return error_new("unknown tracker '%s'; choose from auto, bpf, perf", name);
}

void source_close(struct source *source)
{
    if (!source)
        return;
    free(source->event);
    free(source->reason);
    free(source->tracker_reason);
    string_list_free(&source->warnings);
    source->destroy(source);
}
