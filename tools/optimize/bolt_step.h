// The last step: optimises the chosen binaries with llvm-bolt, and writes those that prove good.
#pragma once

#include "tools/optimize/selection.h"
#include "tools/optimize/steps.h"

// All zeros before bolt_step_run().
struct bolt_step {
    struct step step;
    struct variant optimised; // the files that were written, in the scratch directory
    string_list logs;
    // What became of the binaries that are left out, while the others were kept.
    bool some_failed_check, some_failed_bolt;
};

// Empties `selection` before anything is timed, as it may be large.
MUST_USE struct error *bolt_step_run(struct bolt_step *bolt, struct job *job,
                                     struct selection *selection);
void bolt_step_deinit(struct bolt_step *bolt);

// Says what linking a file with relocations would add, if it has none.
void bolt_step_note_relocations(const char *path, struct binary_traits traits);
