// The PMUs that can sample code, as sysfs describes them.
#pragma once

#include "base/error.h"
#include "collector/perf/events/cpus.h"

struct pmu {
    char *name, *path;
    uint32_t type;
    bool is_spe;       // and not a core's counters
    long branch_depth; // 0 if it records no branches
    bool on_all_cpus;
    cpu_list cpus; // unless `on_all_cpus`
};

// Sorted by name.
typedef VECTOR(struct pmu) pmu_list;

void pmu_list_read(const struct perf_host *host, pmu_list *pmus);
void pmu_list_free(pmu_list *pmus);

// config, config1 and config2 of an attr.
struct event_code {
    uint64_t words[3];
};

// `event` is the name of one in its events/, a raw code as in r20c4, or terms as in
// event=0xc4,umask=0x20.
MUST_USE struct error *pmu_encode(const struct pmu *pmu, const char *event,
                                  struct event_code *code);
