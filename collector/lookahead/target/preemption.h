// Brings a thread to rest at a random moment without ptrace, by waking on its CPU. A stop that is
// asked for from another CPU takes microseconds to arrive and lands on the next system call that
// the thread makes meanwhile. A thread that we have displaced stops exactly where it was.
#pragma once

#include "base/task.h"

#include <stdatomic.h>

// Returns on the thread's CPU with the thread waiting for it, or, if we may not go there, as soon
// as the thread is running. `burst_ns` is how long it usually runs at a time. False if it has
// ended, or did not run within `patience_ns`. The caller must put our affinity back.
bool preemption_await(struct task_id task, uint64_t burst_ns, uint64_t patience_ns,
                      const atomic_bool *cancelled);
