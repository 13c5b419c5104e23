// What the user sees of a long step: one line that is redrawn on a terminal, and elsewhere a line
// every half minute.
#pragma once

#include "base/error.h"

#include <stdbool.h>

// When quiet, only warnings are printed.
void progress_init(bool quiet);
// Says what is being done now. The clock runs on until progress_clear().
PRINTF_LIKE(1) void progress_set(const char *format, ...);
// Call a few times a second while waiting.
void progress_tick(void);
// Call before anything else is printed.
void progress_clear(void);

// These print a line that stays.
PRINTF_LIKE(1) void progress_say(const char *format, ...);
PRINTF_LIKE(1) void progress_warn(const char *format, ...);
