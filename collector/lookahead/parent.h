// Tells when a thread must not be held because it has children.
//
// A child's SIGCHLD is queued even if it is ignored, while its parent thread is traced. During a
// stop it then wakes another thread, which we do not hold and cannot mend, and whose sleep goes on
// as restart_syscall. A seccomp filter may kill the process for that. So a parent is vulnerable if
// it has other threads, ignores SIGCHLD, and has a filter that we lack and that is not known to
// allow that call.
//
// Tracing the other threads too would not be safe: if the held thread dequeues the signal first, a
// woken thread calls restart_syscall without a ptrace stop.
#pragma once

#include "collector/lookahead/history.h"

bool parent_is_vulnerable(struct task_id task, const struct process_history *history);
// Whether it has children, and another thread has filters beyond its own, which we cannot read.
bool parent_has_stricter_sibling(struct task_id task, const struct task_signals *signals);
// Whether the thread may be stopped at all. A vulnerable parent may be stopped once, to read its
// filters, if its children are old enough to be unlikely to exit during that brief stop.
bool parent_may_be_stopped(struct task_id task, const struct process_history *history);

// These are for a stopped thread, and note in `history` what its filters allow.
bool parent_may_stay_stopped(struct task_id task, struct process_history *history);
bool parent_may_have_children(struct task_id task, struct process_history *history);
