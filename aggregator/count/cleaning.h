// Which entries of a branch stack to believe. docs/hardware.md gives the reasons.
#pragma once

#include "aggregator/count/locator.h"

enum {
    // In bytes. A backward branch this long, seen twice in a row, is taken for a duplicate entry.
    LONGEST_PLAIN_LOOP = 4096,
    CHAIN_SKID_LIMIT = 0x100, // as in llvm-profgen
};

#define FIRST_CHAIN_MARKER ((uint64_t)-4095)

// A call chain that does not start just after the newest branch has skidded to a later moment.
static inline bool chain_fits_stack(run_addr first_frame, run_addr newest_target)
{
    return first_frame.v - newest_target.v < CHAIN_SKID_LIMIT;
}

// Whether the stack is a single branch plus the previous taken branch's target, as Arm SPE gives.
static inline bool stack_is_branch_and_run(const struct sample_event *sample)
{
    return sample->branch_count == 2 && !sample->branches[1].from.v && sample->branches[1].to.v;
}

static inline bool entry_is_wrong_path(const struct branch *entry)
{
    return (entry->flags & BRANCH_SPECULATION) == BRANCH_WRONG_PATH;
}

// Skylake may record an entry twice, nearly always the newest. A true repeat must be a loop.
static inline bool entry_is_repeat(const struct sample_event *sample, size_t index)
{
    const struct branch *entry = &sample->branches[index], *older = entry + 1;
    bool cannot_loop =
        entry->to.v > entry->from.v || (!index && entry->from.v - entry->to.v > LONGEST_PLAIN_LOOP);
    return index + 1 < sample->branch_count &&
           !((entry->from.v ^ older->from.v) | (entry->to.v ^ older->to.v) | !cannot_loop) &&
           !entry_is_wrong_path(older) && !(older->flags & BRANCH_ABORTED);
}

static inline enum fate entry_fate(const struct sample_event *sample, size_t index, bool kernel)
{
    const struct branch *entry = &sample->branches[index];
    if (!entry->from.v || !entry->to.v)
        return FATE_ZERO_ENTRY;
    if (kernel && !is_kernel(entry->from) && !is_kernel(entry->to))
        return FATE_USER;
    if (!kernel && (is_kernel(entry->from) || is_kernel(entry->to)))
        return FATE_KERNEL;
    if (entry_is_wrong_path(entry))
        return FATE_WRONG_PATH;
    if (entry->flags & BRANCH_ABORTED)
        return FATE_ABORTED;
    return entry_is_repeat(sample, index) ? FATE_REPEATED : FATE_USED;
}

// A range continues across a system call, a wrong path or a repeat. Other dropped entries end it.
static inline bool fate_leaves_gap(enum fate fate)
{
    return fate != FATE_USED && fate != FATE_KERNEL && fate != FATE_WRONG_PATH &&
           fate != FATE_REPEATED;
}
