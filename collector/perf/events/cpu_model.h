// What /proc/cpuinfo says of the first CPU, and which event suits it.
#pragma once

#include "collector/perf/events/host.h"

struct cpu_model {
    bool intel, amd, hypervisor, brs, lbr_v2;
    long family, model;
};

struct cpu_model cpu_model_read(const struct perf_host *host);
// As perf gives it: the vendor, family and model; or on Arm the MIDR.
char *cpu_model_identity(const struct perf_host *host);

// The raw code for retired taken branches on that PMU, or 0 where we are not sure of it: a wrong
// code opens without complaint and skews the profile.
uint64_t cpu_model_taken_branches(struct cpu_model cpu, const char *pmu);
