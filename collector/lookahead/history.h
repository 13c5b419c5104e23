// What earlier probes have shown of a thread and its process. We see no exits, so the tables have a
// fixed size, and a new entry evicts the one in its slot.
#pragma once

#include "base/task.h"

struct process_history {
    pid_t process;
    bool shuns_timers;
    // A decaying count of the process's timers that found their signal blocked.
    double blocked_timers;
    long filters_read; // how many seccomp filters it had when we read them
    bool filters_allow_restart;
};

// A thread that waits for signals shows them as unused until it has run again, so /proc cannot
// always be believed. A stop in user mode shows its true mask.
struct thread_history {
    pid_t thread;
    bool is_trusted;      // a stop found a timer's signal unused, and it has stayed so
    uint8_t stops_wanted; // stops in a row that must still find the signals unused
};

struct history {
    struct process_history process;
    struct thread_history thread;
};

enum {
    HISTORY_SLOTS = 1024,
};

// All zeros is empty.
struct history_table {
    struct process_history processes[HISTORY_SLOTS];
    struct thread_history threads[HISTORY_SLOTS];
};

struct history history_get(const struct history_table *table, struct task_id task);
// Whether the thread was found to block, handle or wait for the signals that timers raise.
void history_note_signals_used(struct history *history);
void history_note_signals_unused(struct history *history);
// Notes whether a timer's signal was held up by the thread's mask. The code that runs under such a
// mask gets no windows from a timer. That is little in a program that starts a thread now and then,
// but a process in which it happens often shuns timers from then on.
void history_note_timer(struct history *history, bool was_blocked);
// Keeps what another worker has found of the same process since history_get().
void history_put(struct history_table *table, struct task_id task, struct history history);
