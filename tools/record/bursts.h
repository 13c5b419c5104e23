// A spooling recorder that is attached to something. Each stretch of recording is a process of its
// own, so that between bursts no event, hook or memory is left, and a crash loses one at most.
#pragma once

#include "tools/record/spooler.h"

// Runs until a signal, the duration or the end of the target. Fails only if no recording has ever
// started; later failures are counted, and it tries again.
MUST_USE struct error *bursts_run(const struct options *options, struct spooler *spooler);
