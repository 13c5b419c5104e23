// Tells why a thread must not or cannot be traced.
#pragma once

#include "collector/lookahead/finding.h"

// Whether a stop could make LeakSanitizer fail.
bool refusal_for_leak_check(struct task_id task, const struct layout *layout);
// A child's SIGCHLD is queued even if it is ignored, while its parent thread is traced. During a
// stop it then wakes another thread, which we do not hold and cannot mend, and whose sleep goes on
// as restart_syscall. True if the process ignores SIGCHLD and has a seccomp filter that we lack,
// which might kill it for that. Such a thread must not be held while it has children.
bool refusal_fears_child_signals(struct task_id task);
bool refusal_has_children(struct task_id task);
// `code` is the errno value with which ptrace, or opening its memory, failed.
enum skip refusal_explain(struct task_id task, int code);
