// The step of --build: builds, trains, and builds again with the profile.
#pragma once

#include "tools/optimize/steps.h"

// All zeros before compiler_step_run().
struct compiler_step {
    struct step step;
    struct variant first_build; // copies of its binaries
};

// Leaves the better of the two builds in the user's tree.
MUST_USE struct error *compiler_step_run(struct compiler_step *compiler, struct job *job);
void compiler_step_deinit(struct compiler_step *compiler);
