// Counts a sample by calling context. Starting from the call chain at the newest branch, it undoes
// the calls and returns of the branch stack one by one, which gives the chain at every branch.
#pragma once

#include "aggregator/model/binary.h"

struct code_place {
    struct binary *binary; // NULL if the address is in no binary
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

    // For a recording: the only file to count contexts in. NULL tries each binary's paths.
    const struct elf_image *named;
    VECTOR(struct replay_frame) stack;
    VECTOR(struct binary *) binaries;
};

void replay_count(struct replay *replay);
void replay_deinit(struct replay *replay);
