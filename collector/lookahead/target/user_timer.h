// A timer on a thread's own CPU time that signals the thread only while it is in user mode. Its
// tracer gets a stop for that signal, which thus disturbs no system call. The signal is one that
// the thread ignores, so it does no harm if it gets past us.
#pragma once

#include "collector/lookahead/ptrace/hold.h"

struct user_timer {
    int fd; // -1 if there is none
    int signal;
    uint64_t period_ns;
};

// Returns a descriptor to keep open while timers are in use, or -1 if perf events are denied. The
// kernel takes milliseconds to open its first event, and none to open the next.
int user_timers_begin(void);

// Well above the time to deliver a signal, so that a first expiry can be told from a second.
uint64_t user_timers_shortest_period(void);

// There is none if `signal` is 0, or the event is denied.
struct user_timer user_timer_open(struct task_id task, int signal, uint64_t period_ns);
void user_timer_close(struct user_timer *timer);
// It fires once: at the first multiple of the period that finds the thread in user mode.
void user_timer_start(const struct user_timer *timer);
// Whether the stop is for the timer's signal.
bool user_timer_stopped(const struct user_timer *timer, const struct hold *hold);
// For a timer that has fired: whether it did so at the end of its first period.
bool user_timer_was_punctual(const struct user_timer *timer);
