#include "collector/lookahead/history.h"

// Three within some twenty timers reach the limit, and one in a hundred hardly ever does.
#define BLOCKED_TIMER_DECAY 0.97
#define BLOCKED_TIMER_LIMIT 2.2

struct history history_get(const struct history_table *table, struct task_id task)
{
    struct history history = {table->processes[task.process % HISTORY_SLOTS],
                              table->looks_wanted[task.thread % HISTORY_SLOTS]};
    if (history.process.process != task.process)
        history.process = (struct process_history){.process = task.process};
    return history;
}

void history_note_timer(struct history *history, bool was_blocked)
{
    struct process_history *process = &history->process;
    process->blocked_timers = process->blocked_timers * BLOCKED_TIMER_DECAY + was_blocked;
    process->shuns_timers |= process->blocked_timers > BLOCKED_TIMER_LIMIT;
}

void history_put(struct history_table *table, struct task_id task, struct history history)
{
    table->looks_wanted[task.thread % HISTORY_SLOTS] = history.looks_wanted;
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
