// What the kernel lets this process do.
#pragma once

#include "base/error.h"

#include <stdbool.h>

// `capability` is a CAP_* value.
bool rights_has_capability(unsigned capability);
bool rights_under_seccomp(void);
// Yama's ptrace_scope; 0 where there is no Yama.
long rights_ptrace_scope(void);
// Why ptrace failed with `code` on a process of our own, and what would allow it.
MUST_USE struct error *rights_explain_no_ptrace(int code);
// We need a descriptor per binary and several per CPU. Children started later inherit the limit.
void rights_raise_descriptor_limit(void);
