// What the tests of look-ahead need from an architecture.
#pragma once

#include "collector/lookahead/arch/arch.h"
#include "tests/support/lookahead/stepper.h"

// `thread` is in a ptrace stop.
uint64_t machine_next_instruction(pid_t thread);
// For the instruction at `from`, which has led to `to`.
bool machine_was_taken(pid_t thread, uint64_t from, uint64_t to, struct stepper_tally *tally);

void machine_set_stack(struct thread_state *state, uint64_t address);
// Gives the thread `state`, with the instruction pointer at `address`.
void machine_write_state(pid_t thread, struct thread_state *state, uint64_t address);
// NULL if the general registers are as foreseen; else what differs.
char *machine_compare_registers(const struct thread_state *after, const struct thread_state *real);
