// Counts branch stacks: the hot path.
#pragma once

#include "aggregator/count/locator.h"

// A zeroed tally counts straight into each binary's table. A private one has tables of its own.
struct tally {
    uint64_t branches[FATE_COUNT], ranges[FATE_COUNT]; // as observed
    bool is_private;                                   // for a helper thread
    struct u64_map tables;                             // if private: binary -> struct trace_table
    stack_id seen_in;                                  // of the latest stack
};

void tally_stack(struct tally *tally, struct locator locator, const struct sample_event *sample);
// Moves the counts of a private tally to their binaries, and its totals to `sum`.
void tally_hand_in(struct tally *tally, struct tally *sum);
// What the tables of a private tally take.
size_t tally_bytes(const struct tally *tally);
