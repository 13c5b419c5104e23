// Keeps a run from replacing the profiles of another that is still going on. Runs that append share
// a directory; any other has it alone. A claim ends with its process, and leaves no file.
#pragma once

#include "aggregator/export/directory.h"

// All zeros is none.
struct claim {
    bool is_held;
    int fd;
};

// Fails at once if another run's claim conflicts. The caller must hold directory_open()'s lock.
MUST_USE struct error *claim_take(struct claim *claim, const struct directory *directory,
                                  bool appends);
// Likewise for a single file, which no runs can share and which need not exist.
MUST_USE struct error *claim_take_file(struct claim *claim, const char *path);
void claim_release(struct claim *claim);
