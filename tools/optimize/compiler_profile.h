// The one profile that a whole build is given.
#pragma once

#include "tools/optimize/building.h"

// Tells from the debug information of its hot code what built a binary. Fails if there is none.
MUST_USE struct error *compiler_profile_find_toolchain(const struct chosen *chosen,
                                                       enum toolchain *toolchain);
// Notes it in `build`. The file lasts, since the build's configuration may refer to it, and
// its name depends on its content, so that no cache takes it for an earlier one.
MUST_USE struct error *compiler_profile_write(const struct job *job,
                                              const struct selection *selection,
                                              struct build *build);
