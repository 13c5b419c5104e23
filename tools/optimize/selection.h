// Reads a profile, and chooses the binaries to optimise with it.
#pragma once

#include "tools/common/inputs.h"
#include "tools/optimize/eligibility.h"

struct chosen {
    char *path;          // real
    string_list aliases; // other paths under which this build ran
    struct binary_traits traits;
    // Its counts. They may be those of the version that llvm-bolt made from it earlier.
    struct binary_result *result;
    bool is_stale;     // they are of an earlier build
    char *stored_yaml; // that stands in for the file of that build, if it is gone; or NULL
};

void chosen_deinit(struct chosen *chosen);

// All zeros before selection_read().
struct selection {
    struct inputs inputs;
    result_list results;
    VECTOR(struct chosen) chosen; // the command's own file first, and then by falling share
    string_list refusals;         // why others that carry weight cannot be optimised
};

MUST_USE struct error *selection_read(struct selection *selection, const struct job *job,
                                      const char *profile);
void selection_deinit(struct selection *selection);

// A profile can be read only with the file that ran, which the new output or the next build will
// replace. This keeps a copy where selection_read() finds it, of what was trained and of an
// optimised binary. Call once the results are analysed.
MUST_USE struct error *selection_keep_profiled(const struct selection *selection,
                                               const struct job *job);

bool selection_is_by_lookahead(const struct selection *selection);
// How many times as many samples the thinnest of the chosen needs; infinite while one that was
// named has none, or none is chosen.
double selection_shortfall(const struct selection *selection, const struct job *job);
// Prints the refusals. Fails if none is chosen, or one that was named is not.
MUST_USE struct error *selection_require(const struct selection *selection, const struct job *job);
