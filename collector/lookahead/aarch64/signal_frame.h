// Tells a return from a signal handler from the return of a system call.
//
// A handler's return restores every register, so the thread looks as it did when it left the call
// that the signal interrupted. Only the frame that held them shows the difference.
#pragma once

#include "base/task.h"

#include <sys/user.h>

// Whether a frame with these registers lies just below the stopped thread's stack.
bool signal_frame_is_below(pid_t thread, const struct user_regs_struct *registers);
// Whether a handler for one of the signals `handled` may have run on an alternate stack. The kernel
// tells only the thread itself where that is.
bool signal_frame_may_be_elsewhere(pid_t thread, uint64_t handled, uint64_t first_argument);
