// Counts branch stacks: the hot path.
#pragma once

#include "aggregator/count/locator.h"

// All zeros counts into the binaries themselves.
struct tally {
    uint64_t branches[FATE_COUNT], ranges[FATE_COUNT]; // as observed
    bool is_private;                                   // so that another thread can have one
    struct u64_map tables;                             // if so: by binary
    stack_id seen_in;                                  // of the latest stack
};

void tally_stack(struct tally *tally, struct locator locator, const struct sample_event *sample);
// Moves the counts of a private tally to their binaries, and its totals to `sum`.
void tally_hand_in(struct tally *tally, struct tally *sum);
// What the tables of a private tally take.
size_t tally_bytes(const struct tally *tally);
