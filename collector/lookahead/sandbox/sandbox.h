// An engine in a process of its own, which has no rights. All that it can reach of the program is a
// read-only descriptor of its memory, and nothing that it returns is trusted. See engine.h for the
// three steps of a window.
#pragma once

#include "base/error.h"
#include "collector/lookahead/arch/arch.h"

// Shared with the sandbox. Fill in `view` before the first step, and `state` and `limits` before
// the second.
struct exchange {
    struct thread_state state;
    struct window_limits limits;
    struct window window;
    struct process_view view;
};

// All zeros is a sandbox that is not running.
struct sandbox {
    pid_t pid;
    int socket;
    struct exchange *exchange;
};

// The sandbox's exit raises no SIGCHLD, and only waits with __WALL see it. It ends when we do.
MUST_USE struct error *sandbox_start(struct sandbox *sandbox);
void sandbox_stop(struct sandbox *sandbox);

enum request {
    REQUEST_PREPARE,
    REQUEST_RUN,
    REQUEST_VERIFY,
};

// Both ask for a step, which must be awaited before the next. Only sandbox_prepare() can ask for
// REQUEST_PREPARE, which carries a descriptor.
void sandbox_prepare(struct sandbox *sandbox, int memory_fd);
void sandbox_ask(const struct sandbox *sandbox, enum request request);

enum sandbox_answer {
    SANDBOX_DONE,
    SANDBOX_STALE,  // as when engine_verify() is false
    SANDBOX_FAILED, // it died or hung, and must be stopped
};

// Waits until the step is over, but not past `deadline` on CLOCK_MONOTONIC. False if it is not
// over.
bool sandbox_ends_by(const struct sandbox *sandbox, uint64_t deadline);
enum sandbox_answer sandbox_await(const struct sandbox *sandbox);
