// Holds branch stacks against the code of this very program.
#pragma once

#include "aggregator/model/proc_maps.h"
#include "elf/decode.h"

struct audit {
    struct decoder *decoder; // NULL on an architecture that has none; nothing is then checked
    struct proc_maps maps;
    uint64_t checked, impossible; // entries
};

void audit_init(struct audit *audit);
void audit_deinit(struct audit *audit);
// An entry is impossible if its source is no branch of ours, if it is a direct branch to another
// place, or if the code cannot run straight to it from the entry before.
void audit_stack(struct audit *audit, const struct sample_event *sample);
// False outside our code, and for bytes that are no instruction.
bool audit_decode(const struct audit *audit, run_addr address, struct insn *insn);
