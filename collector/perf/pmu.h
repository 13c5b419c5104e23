// Which event to open on each CPU.
#pragma once

#include "collector/perf/cpus.h"

#include <stdbool.h>
#include <stdint.h>

enum pmu_event {
    PMU_TAKEN_BRANCHES,
    PMU_CYCLES,
    PMU_CPU_CLOCK, // needs no PMU
};

struct cpu_event {
    int cpu;
    bool online;
    uint32_t type;
    uint64_t config;
};

struct event_plan {
    const char *name;
    VECTOR(struct cpu_event) cpus; // every CPU whose event is known, once
};

void event_plan_init(struct event_plan *plan, const struct perf_host *host, enum pmu_event event);
void event_plan_deinit(struct event_plan *plan);

struct pmu_facts {
    bool present;
    long branch_depth; // 0 without branch hardware
    bool in_virtual_machine;
    bool needs_fixed_period; // AMD BRS
};

struct pmu_facts pmu_facts_read(const struct perf_host *host);
