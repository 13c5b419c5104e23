// The seam between us and the kernel's perf interface. Tests put a machine with a PMU behind it.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

struct perf_host {
    const char *root; // prefix of /sys and /proc
    // As perf_event_open: a descriptor whose mapping is a ring, or -1 with errno set.
    int (*open)(const struct perf_host *host, const struct perf_event_attr *attr, pid_t pid,
                int cpu);
};

extern const struct perf_host PERF_THIS_HOST;

long perf_host_paranoia(const struct perf_host *host);
long perf_host_highest_rate(const struct perf_host *host);
