// Runs llvm-bolt.
#pragma once

#include "tools/optimize/selection.h"

// Sets `bolt` in the job, or says how to install it.
MUST_USE struct error *rewriting_find_bolt(struct job *job);

// Writes the optimised binary to `output`, and llvm-bolt's messages to `log`. `row` gets what the
// report says of it.
MUST_USE struct error *rewriting_run(const struct job *job, const struct chosen *chosen,
                                     const char *output, const char *log, json_t *row);
