// Survives the truncation of a file that this thread reads through a mapping: in place of SIGBUS,
// the pages that are gone read as zeros, and the guard notes that what was read is worthless.
#pragma once

#include <signal.h>
#include <stdbool.h>

// All zeros is one that has not begun. It must stay in place, and a thread has one at a time.
struct mapping_guard {
    volatile sig_atomic_t lost_pages;
    bool is_active;
    sigset_t earlier_mask;
};

void mapping_guard_begin(struct mapping_guard *guard);
void mapping_guard_end(struct mapping_guard *guard);
