// What the kernel lets this process do.
#pragma once

#include <stdbool.h>

// `capability` is a CAP_* value.
bool rights_has_capability(unsigned capability);
bool rights_under_seccomp(void);
// Yama's ptrace_scope; 0 where there is no Yama.
long rights_ptrace_scope(void);
