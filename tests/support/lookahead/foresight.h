// Computes a window of a traced thread in this process, with no sandbox, and holds it against what
// the thread then really does.
#pragma once

#include "collector/lookahead/engine/engine.h"

struct foresight {
    struct window window;
    struct thread_state before, after;
    const struct engine *engine;
    bool valid; // as engine_verify() says
};

// If set, it is called just before and just after the engine's work within the stop.
extern void (*foresight_around_run)(void);

// `thread` is a process's first, in a ptrace stop. The result is good until the next call.
const struct foresight *foresee(pid_t thread, struct window_limits limits);

// Single-steps the thread through the window. NULL if it takes the same branches and, where
// `compare_registers` is set, ends with the same general registers; else what differed. It
// ends at an instruction that stepping spoils. `agreed` gets the branches compared.
char *foresight_check(const struct foresight *foresight, pid_t thread, bool compare_registers,
                      uint32_t *agreed);
