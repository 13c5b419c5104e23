// The machine's CPUs, which may come and go.
#pragma once

#include "base/vector.h"
#include "collector/perf/events/host.h"

typedef VECTOR(int) cpu_list;

// Appends those of a text such as "0-3,8".
void cpu_list_parse(const char *text, cpu_list *cpus);
// Appends those that are "online" or "present"; all that are configured if sysfs does not say.
void cpu_list_read(const struct perf_host *host, const char *state, cpu_list *cpus);
bool cpu_list_holds(const cpu_list *cpus, int cpu);

// Differs each time that the CPU comes online; 0 while it is offline, or without sysfs.
uint64_t cpu_epoch(const struct perf_host *host, int cpu);
