// The last step: optimises the chosen binaries with llvm-bolt, and judges them.
#pragma once

#include "tools/optimize/selection.h"
#include "tools/optimize/steps.h"

// One binary on its way to its destination.
struct product {
    char *original, *file, *destination;
    string_list aliases; // of the original
    json_t *row;         // in the report
    bool is_sound;       // so far
};

typedef VECTOR(struct product) product_list;

// All zeros before bolt_step_run().
struct bolt_step {
    struct step step;
    product_list products;
    struct variant optimised; // those that were judged together
    string_list logs;
    // What became of the binaries that are left out, while the others were kept.
    bool some_failed_check, some_failed_bolt;
};

// Empties `selection` before anything is timed, as it may be large.
MUST_USE struct error *bolt_step_run(struct bolt_step *bolt, struct job *job,
                                     struct selection *selection);
// Writes the sound products, if the whole is good. With `takes_originals`, it writes the files that
// went into llvm-bolt instead.
MUST_USE struct error *bolt_step_deliver(const struct bolt_step *bolt, bool is_good,
                                         bool takes_originals);
void bolt_step_deinit(struct bolt_step *bolt);

// Says what linking a file with relocations would add, if it has none.
void bolt_step_note_relocations(const char *path, struct binary_traits traits);
