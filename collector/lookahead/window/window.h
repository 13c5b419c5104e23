// A window is the run of branches that a stopped thread is about to take.
#pragma once

#include "elf/address.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    WINDOW_DEPTH_LIMIT = 65536,
    SHORTEST_MAX_STOP_NS = 200 * 1000,
    STACK_COPY_LIMIT = 128 << 10, // frames beyond it are left out of a call chain
};

enum window_end {
    END_FULL_DEPTH,
    END_SYSTEM_CALL,
    END_UNPREDICTABLE, // reads a random number or the CPU's identity
    END_UNSUPPORTED,   // an instruction that is not on the allow-list
    END_FAULT,         // the thread is about to get a signal
    END_UNREADABLE,    // memory that it may not touch, or that we cannot
    END_SPIN,          // waits for another thread
    END_CODE_WRITTEN,
    END_RESTARTABLE, // inside an rseq section, which our stop aborts
    END_LIMIT,       // too many pages or instructions for one stop
    END_DEADLINE,    // the thread had to be let go
    END_COUNT,
};

// A window is at full depth once it has either this many branches or this much effort, which
// estimates the thread's own time in quarter cycles.
struct window_limits {
    uint32_t depth;
    uint64_t effort; // 0 for no such limit
    bool copies_stack;
};

struct taken_branch {
    run_addr from, to;
};

// Where the thread will stand at the end of a window.
struct frame_registers {
    run_addr ip, stack_pointer, frame_pointer;
    run_addr link;           // where a call leaves its return address, unless that is the stack
    uint64_t signature_bits; // of a return address, which are not part of the address
};

struct window {
    enum window_end end;
    uint64_t effort;
    uint32_t count;
    struct taken_branch branches[WINDOW_DEPTH_LIMIT]; // oldest first
    struct frame_registers registers;
    uint32_t stack_size; // 0 unless it was asked for, and the window ends between two instructions
    uint8_t stack[STACK_COPY_LIMIT];
};

// A mapping of the thread's process.
struct region {
    run_addr start, end;
    uint64_t file; // stands for the file's device and inode; 0 if there is none
    file_off offset;
    bool readable, writable, executable, shared;
    // If set, a page of ours with the same content; see target/clock_pages.h.
    const void *ours;
};

enum {
    REGION_LIMIT = 1 << 17, // twice the kernel's default limit
};

// What is known of the process before its thread is stopped.
struct process_view {
    uint64_t identity; // differs between processes
    uint32_t edition;  // changes with the regions
    uint32_t cpu;      // where the thread last ran
    bool has_other_threads;
    bool has_spare_cpu; // so work done before the stop costs the process nothing
    // The thread runs again, so its memory is no longer as it was at the stop. This alone is set
    // while a window is being computed.
    atomic_bool is_released;
    uint32_t region_count;
    struct region regions[REGION_LIMIT]; // by address
};
