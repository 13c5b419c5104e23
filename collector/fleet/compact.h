// Replaces the pieces below a directory with one file for each day.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdint.h>

struct compaction {
    uint64_t written, removed; // files
    string_list warnings;      // about files that stay as they are
};

// A file is removed only once all its pieces are safely in a new one, so this may be killed at any
// moment. Labels are kept apart, but for the host's. The caller frees the warnings.
MUST_USE struct error *compact_pieces(const char *directory, struct compaction *compaction);
