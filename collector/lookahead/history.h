// What earlier picks have shown of a thread and its process. The tables have a fixed size, since we
// see no exits, and a newer process pushes an older one out.
#pragma once

#include "base/task.h"

struct process_history {
    pid_t process;
    bool shuns_timers;
    // Those of its recent timers that found their signal blocked. Each counts for less with every
    // timer that comes after it.
    double blocked_timers;
    long filters_read; // how many seccomp filters it had when we read them
    bool filters_allow_restart;
};

struct history {
    struct process_history process;
    // A thread that wakes from sigwait shows the signals as unused for a moment. So once it has had
    // a use for them, this many more looks must find them unused before it gets a timer.
    uint8_t looks_wanted;
};

enum {
    HISTORY_SLOTS = 256,
    LOOKS_TO_TRUST = 4,
};

// All zeros is empty.
struct history_table {
    struct process_history processes[HISTORY_SLOTS];
    uint8_t looks_wanted[HISTORY_SLOTS]; // threads may share a slot, which only costs a timer
};

struct history history_get(const struct history_table *table, struct task_id task);
// Notes whether a timer's signal was held up by the thread's mask. The code that runs under such a
// mask gets no windows from a timer. That is little in a program that starts a thread now and then,
// but a process in which it happens often shuns timers from then on.
void history_note_timer(struct history *history, bool was_blocked);
// Keeps what another worker has found of the same process since history_get().
void history_put(struct history_table *table, struct task_id task, struct history history);
