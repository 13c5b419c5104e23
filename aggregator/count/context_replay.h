// Counts a sample by context. From the call chain at its newest branch, it undoes one branch after
// another, and so knows the chain at each.
#pragma once

#include "aggregator/model/binary.h"

struct code_place {
    struct binary *binary; // NULL outside all
    file_off offset;
};

struct located_branch {
    struct code_place from, to;
};

// Start zeroed. For each sample, fill the first four fields and call replay_count().
struct replay {
    VECTOR(struct code_place) frames; // the sampled instruction, then return addresses; or none
    VECTOR(struct located_branch) branches; // newest first, with no gaps
    bool is_exact;                          // as in struct call_chain
    uint64_t weight;

    // For a recording, whose files are not open: the only one to count. NULL tries the paths.
    const struct elf_image *named;
    VECTOR(struct replay_frame) stack;
    VECTOR(struct binary *) binaries;
};

void replay_count(struct replay *replay);
void replay_deinit(struct replay *replay);
