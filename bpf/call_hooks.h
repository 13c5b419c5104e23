// Chooses how the BPF program learns of the system calls that change mappings.
#pragma once

#include "base/error.h"
#include "bpf/helper.h"

struct tracker;

// Call between opening and loading `program`.
MUST_USE struct error *call_hooks_choose(struct tracker *program, enum bpf_hooks hooks);
// Call once it is attached. Fails if a call gets past its hook.
MUST_USE struct error *call_hooks_test(const struct tracker *program);
