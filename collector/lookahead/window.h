// A window is the run of branches that a stopped thread is about to take.
#pragma once

#include "elf/address.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    WINDOW_DEPTH_LIMIT = 65536,
};

enum window_end {
    END_FULL_DEPTH,
    END_SYSTEM_CALL,
    END_UNPREDICTABLE, // reads a clock, a random number or the CPU's identity
    END_UNSUPPORTED,   // an instruction that is not on the allow-list
    END_FAULT,         // the thread is about to get a signal
    END_UNREADABLE,    // memory that it may not touch, or that we cannot
    END_SPIN,          // waits for another thread
    END_CODE_WRITTEN,
    END_RESTARTABLE, // inside an rseq section, which our stop aborts
    END_LIMIT,       // too many pages or instructions for one stop
    END_COUNT,
};

// A window is at full depth once it has either this many branches or this much effort, which
// estimates the thread's own time in quarter cycles.
struct window_limits {
    uint32_t depth;
    uint64_t effort; // 0 for no such limit
};

struct taken_branch {
    run_addr from, to;
};

struct window {
    run_addr start;
    enum window_end end;
    uint64_t effort;
    uint32_t count;
    struct taken_branch branches[WINDOW_DEPTH_LIMIT]; // oldest first
};

// A mapping of the thread's process.
struct region {
    run_addr start, end;
    uint64_t file; // stands for the file's device and inode; 0 if there is none
    file_off offset;
    bool readable, writable, executable, shared;
};

enum {
    REGION_LIMIT = 1 << 17, // twice the kernel's default limit
};

// What is known of the process before its thread is stopped.
struct process_view {
    uint64_t identity; // differs between processes
    bool has_other_threads;
    bool has_spare_cpu; // so work done before the stop costs the process nothing
    uint32_t region_count;
    struct region regions[REGION_LIMIT]; // by address
};
