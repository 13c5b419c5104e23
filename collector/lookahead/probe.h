// Takes one window from one thread. All that can be done while the thread runs is done then.
#pragma once

#include "collector/lookahead/capture.h"
#include "collector/lookahead/sandbox/sandbox.h"
#include "collector/lookahead/target/thread_picker.h"

struct probe_plan {
    struct window_limits limits;
    uint64_t max_stop_ns; // at least SHORTEST_MAX_STOP_NS
    uint64_t call_patience_ns;
    bool has_spare_cpu;
    bool has_timers; // as user_timers_begin() found
    struct history history;
    const atomic_bool *cancelled;
};

// Starts `sandbox` if it is not running, and stops it if it fails. If the capture says that the
// hold is lost, the calling thread must give `hold` to passage_let_go() as the last thing that it
// does.
struct capture probe_thread(struct sandbox *sandbox, struct pick pick,
                            const struct probe_plan *plan, struct hold *hold);
// The nanoseconds that a probe cost the program. `our_cpu_ns` is all the CPU time that we used for
// the probe. `cpu_share` is how much of a CPU the thread gets when it wants one.
uint64_t cost_of(const struct capture *capture, uint64_t our_cpu_ns, double cpu_share,
                 enum load load);
