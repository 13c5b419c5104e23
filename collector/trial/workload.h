// A program that counts how often it takes each of its edges. It is this very executable, run
// again.
#pragma once

#include "base/error.h"
#include "elf/address.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

// Each edge is the one call to a function of its own.
enum {
    WORKLOAD_EDGES = 48
};

// Shared with the running workload.
struct workload_counts {
    int64_t displacement; // of its code from ours
    atomic_bool has_started;
    volatile uint64_t rounds, edges[WORKLOAD_EDGES];
};

struct workload {
    pid_t pid;
    int gate; // it waits before its exec until this is written to
    struct workload_counts *counts;
};

// Needs workload_end() even after a failure.
MUST_USE struct error *workload_prepare(struct workload *workload);
// Returns once it runs.
MUST_USE struct error *workload_release(struct workload *workload);
void workload_end(struct workload *workload);

// The edge whose function holds that address of ours, or -1. `entry` gets the function's start.
int workload_edge_at(run_addr address, run_addr *entry);

// Call first in main(). It does not return in the workload's process.
void workload_run_if_asked(void);
