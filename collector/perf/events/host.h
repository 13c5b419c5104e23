// The seam between us and the kernel's perf interface. Tests put a machine with a PMU behind it.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// PERF_FORMAT_LOST, which headers before Linux 6.0 lack.
#define READ_FORMAT_LOST (1U << 4)

// What an event watches.
struct perf_subject {
    pid_t task; // 0 for us, -1 for all; or the descriptor of a cgroup
    int cpu;
    bool is_cgroup;
};

struct counter_reading {
    uint64_t ticks, ticks_per_second;
    uint64_t time; // on CLOCK_MONOTONIC
};

struct perf_host {
    const char *root; // prefix of /sys and /proc
    // As perf_event_open: a descriptor whose mapping is a ring, or -1 with errno set.
    int (*open)(const struct perf_host *host, const struct perf_event_attr *attr,
                struct perf_subject subject);
    // As the ioctls that enable and disable an event.
    void (*set_enabled)(const struct perf_host *host, int fd, bool enabled);
    int (*current_cpu)(const struct perf_host *host);
    // Whether an AMD CPU stops recording branches when a sample is due.
    bool (*freezes_lbr)(const struct perf_host *host);
    // The counter that SPE's timestamps come from.
    struct counter_reading (*read_counter)(const struct perf_host *host);
};

extern const struct perf_host PERF_THIS_HOST;

long perf_host_paranoia(const struct perf_host *host);
long perf_host_highest_rate(const struct perf_host *host);

// How many records an event could not write; 0 where the kernel does not say.
uint64_t perf_losses_of(int fd, const struct perf_event_attr *attr);
