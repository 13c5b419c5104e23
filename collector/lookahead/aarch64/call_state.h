// Works out which system call a stopped thread is in.
//
// Only a stop at the edge of a call says. Before any other, the kernel forgets the call's number,
// and moves the thread back to the svc instruction if the call is to be restarted. A result takes
// the place of the first argument, which ptrace does not show.
#pragma once

#include "collector/lookahead/arch/arch.h"

struct call_state call_state_read(pid_t thread, const struct user_regs_struct *registers);
bool call_state_is_at_edge(pid_t thread);
// Sets the kernel's own note of the number; -1 for none.
void call_state_set_number(pid_t thread, int32_t number);
