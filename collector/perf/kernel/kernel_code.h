// Where the running kernel, its modules and the code that it generated lie.
#pragma once

#include "aggregator/model/event.h"
#include "collector/perf/kernel/listing.h"
#include "elf/image.h"

struct vmlinux_search {
    const char *path; // as given by the user, or NULL to look in the usual places
    const string_list *debug_directories;
};

struct kernel_code {
    const char *root; // as in listing.h
    // Each map owns its path, its build ID and its image.
    struct map_event core;
    VECTOR(struct map_event) others; // by address
    module_list modules;             // as they were for `others`
};

// Needs kernel_code_deinit() even after a failure.
MUST_USE struct error *kernel_code_init(struct kernel_code *code, const char *root,
                                        struct vmlinux_search search);
// Also safe on a zeroed one.
void kernel_code_deinit(struct kernel_code *code);

// Reads `others` and `modules` again, which takes as long as reading all of kallsyms.
void kernel_code_refresh(struct kernel_code *code);
bool kernel_code_holds(const struct kernel_code *code, run_addr address);
// Replaces what the sink knows of KERNEL_PID.
void kernel_code_announce(const struct kernel_code *code, const struct event_sink *sink);
