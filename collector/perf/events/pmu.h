// Which event to open on each CPU, and why the kernel may refuse it.
#pragma once

#include "collector/perf/events/sysfs.h"

enum pmu_event {
    PMU_TAKEN_BRANCHES,
    PMU_SPE_BRANCHES,
    PMU_CYCLES,
    PMU_CPU_CLOCK, // needs no PMU
};

struct cpu_event {
    int cpu;
    bool online;
    uint32_t type;
    struct event_code code;
};

struct event_plan {
    const char *name;
    uint64_t period;               // the default; 0 where that is a frequency
    unsigned precision;            // the highest precise_ip that every kind of core offers
    VECTOR(struct cpu_event) cpus; // every CPU whose event is known, once
};

// `named`, unless it is NULL, is the user's choice in place of the usual event of that kind: one
// for pmu_encode(), or one for each kind of core, as in cpu_core/r20c4/,cpu_atom/rc0c4/. The plan
// needs event_plan_deinit() even after a failure.
MUST_USE struct error *event_plan_init(struct event_plan *plan, const struct perf_host *host,
                                       enum pmu_event event, const char *named);
void event_plan_deinit(struct event_plan *plan);

struct pmu_facts {
    bool present;
    long branch_depth; // the greatest; 0 without branch hardware
    bool some_cores_lack_branches;
    bool has_spe;
    bool in_virtual_machine;
    bool needs_fixed_period;  // AMD BRS
    bool records_its_handler; // in kernel branch stacks: AMD LbrExtV2 that cannot freeze
};

struct pmu_facts pmu_facts_read(const struct perf_host *host);

// Says why perf_event_open failed with `code`, and what would help. The error keeps `code`.
MUST_USE struct error *perf_explain_refusal(const struct perf_host *host,
                                            const struct perf_event_attr *attr,
                                            struct perf_subject subject, int code);
