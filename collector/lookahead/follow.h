// Has the sandbox compute a window of a held thread. A window is made in legs: each runs up to a
// system call, which the thread then makes for real. Each of these lets the thread go when the
// hold's time is up.
#pragma once

#include "collector/lookahead/capture.h"
#include "collector/lookahead/sandbox/sandbox.h"

// Before the stop: reads the mappings, and hands them and the memory to the sandbox.
enum skip follow_prepare(struct sandbox *sandbox, struct capture *capture, struct hold *hold);
// `state` has the thread's general registers. The hold must end afterwards.
enum skip follow_thread(struct sandbox *sandbox, struct capture *capture, struct hold *hold,
                        struct thread_state *state, struct window_limits limits);
// Checks that the window was computed from the code that the process has.
enum skip follow_verify(struct sandbox *sandbox, struct capture *capture, struct hold *hold);
