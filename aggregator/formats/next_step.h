// The command that optimises a binary with its profile, and what the user should know of it.
#pragma once

#include "aggregator/resolve/result/result.h"

struct next_step {
    string_list notes;
    char *heading, *command; // NULL if there is nothing that should be run
};

void next_step_deinit(struct next_step *step);

#define next_step_note(step, ...) vector_push(&(step)->notes, xasprintf(__VA_ARGS__))

// Takes over `command`, which has the compiler's flags for the profile.
void next_step_rebuild(struct next_step *step, const struct binary_result *result, char *command);
// True, with a note, if it is a Go program, whose compiler reads pprof alone.
bool next_step_declines_go(struct next_step *step, const struct binary_result *result);
