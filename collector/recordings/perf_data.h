// Reads perf.data, from a file or a pipe, in one pass and bounded memory.
#pragma once

#include "base/input.h"
#include "collector/recordings/reading.h"

// `directory` holds further files of the recording, as from `perf record --threads`; or is NULL.
MUST_USE struct error *perf_data_read(struct reading *reading, struct input *input,
                                      const char *directory);
