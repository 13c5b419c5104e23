// Keeps a worker and its sandbox on one CPU for a window. Left to itself, the scheduler would move
// one of them to the CPU that the stop leaves idle: a slow wake-up, cold caches, and the thread's
// CPU taken when it wants it back.
#pragma once

#include <sched.h>
#include <stdbool.h>

struct pinning {
    bool pinned;
    cpu_set_t allowed; // the worker's affinity before it was pinned
    cpu_set_t chosen;
};

// Chooses `threads_cpu` if `same` is set, and else another, as far as we are allowed to.
struct pinning pinning_begin(pid_t sandbox, int threads_cpu, bool same);
// Goes back to the chosen CPU after a visit to another.
void pinning_return(const struct pinning *pinning);
void pinning_end(const struct pinning *pinning);
