// Which files can be optimised, and which of them the user means.
#pragma once

#include "tools/optimize/job.h"

struct binary_traits {
    bool has_relocations, has_debug_info;
};

// Fails, with the cause and the next step, if llvm-bolt must not be given the file.
MUST_USE struct error *eligibility_check(const char *path, struct binary_traits *traits);

// Sets `named` and `program` in the job, and checks those files. The command's file is left out if
// it is a script or only starts other programs, or if the user named others.
MUST_USE struct error *eligibility_check_job(struct job *job);
bool eligibility_is_named(const struct job *job, const char *path);
// Whether a file with that share of the profile is one to optimise, if it can be.
bool eligibility_is_wanted(const struct job *job, const char *path, double share);
