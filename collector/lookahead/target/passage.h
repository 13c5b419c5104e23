// Lets a held thread make a system call for real, and stops it again as the call returns. Nothing
// else can tell what the call does to its registers and memory.
#pragma once

#include "collector/lookahead/mending/mend.h"

enum passage {
    PASSAGE_AS_FORESEEN,
    PASSAGE_ELSEWHERE, // it made another call, as after a write by another thread
    PASSAGE_FAILED,    // the hold must end: it is blocked, has a signal, or makes no call
};

// Whether the thread may be traced while it makes `call`.
bool passage_is_safe(const struct system_call *call);
// Whether `call` makes a process or a thread.
bool passage_makes_child(const struct system_call *call);
// Whether it may add a seccomp filter, or change what SIGCHLD does.
bool passage_exposes_parent(const struct system_call *call);
bool passage_may_unblock_signals(const struct system_call *call);
bool passage_maps_code(const struct system_call *call);
bool passage_changes_mappings(const struct system_call *call);

// `foreseen` shows the thread entering a call, which may block for `patience_ns`. Unless it fails,
// `state` gets the general registers after the call that it did make. `mending` is raised to what
// that call needed.
enum passage passage_make(struct hold *hold, const struct thread_state *foreseen,
                          uint64_t patience_ns, struct thread_state *state, enum mending *mending);

// For a thread in any stop but the entry to a call: reads its general registers, and mends the call
// that it is leaving, if any. False if the hold must end now.
bool passage_settle(struct hold *hold, struct thread_state *state, enum mending *mending);
// As hold_end(), but first mends a call that has returned since we gave up waiting for it.
void passage_let_go(struct hold *hold);
