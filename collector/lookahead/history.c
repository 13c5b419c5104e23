#include "collector/lookahead/history.h"

// Three blocked timers within some twenty reach the limit; one in a hundred hardly ever does.
#define BLOCKED_TIMER_DECAY 0.97
#define BLOCKED_TIMER_LIMIT 2.2

enum {
    STOPS_TO_TRUST = 4,
};

struct history history_get(const struct history_table *table, struct task_id task)
{
    struct history history = {table->processes[task.process % HISTORY_SLOTS],
                              table->threads[task.thread % HISTORY_SLOTS]};
    if (history.process.process != task.process)
        history.process = (struct process_history){.process = task.process};
    if (history.thread.thread != task.thread)
        history.thread = (struct thread_history){.thread = task.thread};
    return history;
}

void history_note_signals_used(struct history *history)
{
    history->thread.is_trusted = false;
    history->thread.stops_wanted = STOPS_TO_TRUST;
}

void history_note_signals_unused(struct history *history)
{
    struct thread_history *thread = &history->thread;
    if (thread->stops_wanted)
        thread->stops_wanted--;
    thread->is_trusted = !thread->stops_wanted;
}

void history_note_timer(struct history *history, bool was_blocked)
{
    struct process_history *process = &history->process;
    process->blocked_timers = process->blocked_timers * BLOCKED_TIMER_DECAY + was_blocked;
    process->shuns_timers |= process->blocked_timers > BLOCKED_TIMER_LIMIT;
}

void history_put(struct history_table *table, struct task_id task, struct history history)
{
    table->threads[task.thread % HISTORY_SLOTS] = history.thread;
    struct process_history found = history.process, kept = history_get(table, task).process;
    if (!found.shuns_timers && found.blocked_timers <= 0 && !found.filters_read)
        return;
    kept.blocked_timers = found.blocked_timers;
    kept.shuns_timers |= found.shuns_timers;
    if (found.filters_read) {
        kept.filters_read = found.filters_read;
        kept.filters_allow_restart = found.filters_allow_restart;
    }
    table->processes[task.process % HISTORY_SLOTS] = kept;
}
