// Tells why a thread must not or cannot be traced.
#pragma once

#include "collector/lookahead/capture.h"

// Whether a stop could make LeakSanitizer fail.
bool refusal_for_leak_check(struct task_id task, const struct layout *layout);
// `code` is the errno value with which ptrace, or opening its memory, failed.
enum skip refusal_explain(struct task_id task, int code);
