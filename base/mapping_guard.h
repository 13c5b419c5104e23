// Survives the truncation of a file that this thread reads through a mapping: in place of SIGBUS,
// the pages that are gone read as zeros, and the guard notes that what was read is worthless.
#pragma once

#include <signal.h>
#include <stdbool.h>

// Start from a zeroed guard. An active guard must not move, and a thread can have only one.
struct mapping_guard {
    volatile sig_atomic_t lost_pages;
    bool is_active;
    sigset_t earlier_mask;
};

void mapping_guard_begin(struct mapping_guard *guard);
void mapping_guard_end(struct mapping_guard *guard);
