// Finds a signal that we can send to a thread without its noticing.
#pragma once

#include "base/task.h"

// Bit n - 1 stands for signal n.
typedef uint64_t signal_set;

// The signals that the thread neither blocks, handles nor waits for. None if the kernel would not
// let a descriptor of ours signal the thread.
signal_set signals_unused(struct task_id task, const struct task_signals *signals);
signal_set signals_unused_now(struct task_id task);
// Looks until it is clear that the thread has not just woken from waiting for them. None if that
// takes too long.
signal_set signals_surely_unused(struct task_id task);
// For a thread that we hold stopped in user mode.
signal_set signals_unblocked_in_stop(struct task_id task);
// One of `unused` that is ignored by default, or 0.
int signals_choose(signal_set unused);
