#pragma once

#include <signal.h>
#include <stdbool.h>

// Has `handler` take the signals that a faulting instruction raises, on a stack of its own, as the
// stack pointer may then be the thread's. False with errno set on failure.
bool faults_catch(void (*handler)(int number, siginfo_t *info, void *context));
