// The address space of each live process, kept up to date by events.
#pragma once

#include "aggregator/count/mappings/mapped_files.h"

struct process {
    address_space space;
    pid_t parent; // 0 if we did not see it fork
    // Live threads, or 0 if we did not see the process start. The leader may exit first, so only
    // the count tells when the process is gone.
    unsigned threads;
    uint64_t next_search_at; // for moved text
};

struct processes {
    struct u64_map by_pid;
    struct mapped_files files;
};

// Takes any event but a sample or a counter.
void processes_update(struct processes *processes, const struct event *event);

// Never NULL. The pointer is valid until the process ends.
const address_space *processes_space_of(struct processes *processes, pid_t pid);
// For a sample in a mapping that is `unsearched`: looks there for moved text.
void processes_search_for_text(struct processes *processes, pid_t pid, run_addr ip);

// Adds the address of each binary that is mapped anywhere.
void processes_list_binaries(const struct processes *processes, struct u64_map *binaries);
size_t processes_bytes(const struct processes *processes);
void processes_deinit(struct processes *processes);
