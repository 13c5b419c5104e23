// Runs the user's build with our flags, and notices when it does not follow them.
#pragma once

#include "tools/optimize/selection.h"

enum toolchain {
    TOOLCHAIN_UNKNOWN,
    TOOLCHAIN_GCC,
    TOOLCHAIN_CLANG,
    TOOLCHAIN_RUSTC,
};

const char *toolchain_name(enum toolchain toolchain);

// All zeros before the first build.
struct build {
    enum toolchain toolchain; // whose flags it gets, besides those that all compilers take
    uint64_t started_at;      // of the latest, by the file system's clock
    char *profile;            // its path, once there is one
    bool goes_by_lines;       // for clang: that profile has no probes
};

static inline void build_deinit(struct build *build)
{
    free(build->profile);
}

enum build_purpose {
    BUILD_PLAINLY,
    BUILD_FOR_RECORDING,
    BUILD_WITH_PROFILE,
};

// Fails if the flags could not carry the path of a profile.
MUST_USE struct error *building_check_job(const struct job *job);
// Before anything is built, from the environment and the command.
enum toolchain building_guess_toolchain(const struct job *job);

// Fails if the build does, or if it does not read the profile.
MUST_USE struct error *building_run(struct build *build, const struct job *job,
                                    enum build_purpose purpose);
// Fails unless the latest build wrote that file.
MUST_USE struct error *building_check_rebuilt(const struct build *build, const char *path);
