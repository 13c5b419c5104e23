// Takes one window from one thread. All that can be done while the thread runs is done then.
#pragma once

#include "collector/lookahead/sandbox/sandbox.h"
#include "collector/lookahead/target/calls.h"
#include "collector/lookahead/target/layout.h"

// Why a running thread gave no window.
enum skip {
    SKIP_NONE,
    SKIP_NOT_RUNNING, // any more
    SKIP_IN_SYSTEM_CALL,
    SKIP_SIGNALLED,
    SKIP_TRACED, // by a debugger, say
    SKIP_NOT_PERMITTED,
    SKIP_32_BIT,
    SKIP_LEAK_CHECKER,
    SKIP_CODE_CHANGED,
    SKIP_SANDBOX_FAILED,
    SKIP_COUNT,
};

struct finding {
    struct task_id task;
    pid_t parent;
    enum skip skip;
    enum mending mending;
    // Unless it was skipped:
    enum window_end end;
    run_addr start;
    uint64_t effort;
    uint32_t weight;                // left for the caller to set
    VECTOR(struct branch) branches; // newest first
    struct frame_registers registers;
    VECTOR(uint8_t) stack; // as in struct window
    struct layout layout;

    uint64_t stopped_ns; // from our request to stop until we let go
    uint64_t waking_ns;  // that it waited for a CPU meanwhile, as when its own had gone to sleep
    bool shared_cpu;     // we ran where it had been running
    bool hold_lost;      // the calling thread must end; see hold.h
};

// Starts `sandbox` if it is not running, and stops it if it fails.
struct finding probe_thread(struct sandbox *sandbox, struct task_id task,
                            struct window_limits limits, bool has_spare_cpu,
                            const atomic_bool *cancelled);
void finding_deinit(struct finding *finding);
