// Computes windows. It runs instructions made from untrusted bytes, so the collector uses it only
// through the sandbox. After engine_init() its one system call is pread.
#pragma once

#include "collector/lookahead/arch/arch.h"

struct engine {
    struct memory *memory;
    struct cpu *cpu;
    const struct process_view *view;
};

// At most once in a process. False with errno set on failure.
bool engine_init(struct engine *engine);

// Before the stop. For `view` and `fd`, see memory_prepare().
void engine_prepare(struct engine *engine, const struct process_view *view, int fd);
// During the stop, and again for each later stop of the same window. If it reaches `limits.depth`
// or a system call, the general registers in `state` become those at that point.
void engine_run(struct engine *engine, struct thread_state *state, struct window_limits limits,
                struct window *window);
// After the stop. False if the window came from stale code or constants, and must be thrown away.
bool engine_verify(struct engine *engine);

// If a full window ends in a spin loop, cuts the loop off; a window that is all loop keeps a few
// rounds. The CPU must stand at the window's end, and is run further.
void spin_cut(struct cpu *cpu, struct memory *memory, run_addr stack, bool has_other_threads,
              struct window *window);
