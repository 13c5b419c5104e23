// Finds kernel branch stacks that hold the interrupt handler's own branches, as they do on AMD CPUs
// that cannot freeze LBR at a sample. A recording does not say whether its CPU could.
//
// A stack that ends far from its sample proves nothing, since a frozen one does too. But the
// handler is the one piece of code in which many stacks end and no sample ever falls.
#pragma once

#include "aggregator/model/event.h"
#include "base/u64_map.h"

// All zeros has seen nothing.
struct unfrozen_lbr {
    uint64_t stacks;
    struct u64_map ends, samples; // how many in each stretch of the kernel's code
};

void unfrozen_lbr_observe(struct unfrozen_lbr *evidence, const struct sample_event *sample);
bool unfrozen_lbr_is_evident(const struct unfrozen_lbr *evidence);
void unfrozen_lbr_deinit(struct unfrozen_lbr *evidence);
