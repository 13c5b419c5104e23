// Chooses how the BPF program learns of the system calls that change mappings.
#pragma once

#include "bpf/helper.h"

struct tracker;

// Call between opening and loading `program`.
MUST_USE struct error *call_hooks_choose(struct tracker *program, enum bpf_hooks hooks);
// Call once `program` is attached. Fails if a test system call does not trigger its hook.
MUST_USE struct error *call_hooks_test(const struct tracker *program);
