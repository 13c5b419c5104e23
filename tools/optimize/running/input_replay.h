// Gives each run the same standard input. A file is read again from where it stood. A pipe is saved
// as far as the first run reads it, since it may never end. A terminal is not read.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

// All zeros before input_replay_init().
struct input_replay {
    char *path; // NULL if there is no input
    off_t start;
    bool awaits_saving;
    pid_t saver; // during the first run
};

// `spool` is where a pipe's data may go.
void input_replay_init(struct input_replay *replay, const char *spool);
// A new descriptor for one run, or -1 if there is no input.
MUST_USE struct error *input_replay_open(struct input_replay *replay, int *fd);
// Call after each run.
MUST_USE struct error *input_replay_end_run(struct input_replay *replay);
void input_replay_deinit(struct input_replay *replay);
