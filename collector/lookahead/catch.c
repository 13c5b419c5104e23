#include "collector/lookahead/catch.h"

#include "base/clock.h"
#include "base/u64_map.h"
#include "collector/lookahead/parent.h"
#include "collector/lookahead/ptrace/priority.h"
#include "collector/lookahead/refusal.h"
#include "collector/lookahead/target/passage.h"
#include "collector/lookahead/target/preemption.h"

#include <sched.h>
#include <sys/param.h>

enum {
    // The thread was picked for being on a CPU, and is owed a window even if it has gone to sleep
    // since; or threads that run in short bursts would hardly be seen.
    PATIENCE_NS = 250 * 1000 * 1000,
    // A thread that keeps waking may need many bursts to use up the timer's period.
    LONGEST_PATIENCE_NS = 4 * PATIENCE_NS,
    WATCH_NS = 20 * 1000 * 1000, // the longest wait for the thread to run before the timer starts
    FIRST_LOOK_NS = 1000 * 1000, // until we check the signal mask of a thread that has not stopped
    // Each signal costs a traced thread a stop. In a storm it would fall behind them, and do
    // nothing else for as long as we wait.
    SIGNAL_LIMIT = 32,
    UNBLOCKING_NS = 1000 * 1000,
    SHORTEST_BURST_NS = 50 * 1000,
    LONGEST_BURST_NS = 2 * 1000 * 1000,
    PERIOD_SPREAD_NS = 120 * 1000,
};

static uint64_t usual_burst(struct task_times times)
{
    uint64_t burst = times.running / (times.turns ?: 1);
    return MIN(MAX(burst, SHORTEST_BURST_NS), LONGEST_BURST_NS);
}

static uint64_t up_to(uint64_t limit)
{
    return hash_u64(monotonic_ns()) % limit;
}

// A burst is the time that the thread runs between sleeps. We look about once a burst, since
// looking all the time would always catch the thread at a burst's start.
static bool await_running(struct capture *capture, uint64_t burst)
{
    struct task_status status;
    for (uint64_t since = monotonic_ns(); monotonic_ns() - since < WATCH_NS;) {
        if (!task_read_status(capture->task, &status) || task_has_ended(&status))
            return false;
        capture->shared_cpu = status.cpu == sched_getcpu();
        if (status.state == 'R')
            return true;
        nanosleep(&(struct timespec){.tv_nsec = (long)(burst / 2 + up_to(burst))}, NULL);
    }
    return false;
}

// For a thread that has begun to block or handle the timer's signal. Mostly it is in
// pthread_create() or about to exit, and stops soon. Otherwise the program may come to see the
// signal, so its process gets no more timers.
static bool await_unblocking(struct capture *capture, struct hold *hold)
{
    if (hold_await(hold, UNBLOCKING_NS))
        return true;
    capture->history.process.shuns_timers = true;
    return false;
}

// SKIP_NONE once it has stopped.
static enum skip await_stop(struct capture *capture, const struct user_timer *timer,
                            struct hold *hold, uint64_t since)
{
    uint64_t patience = PATIENCE_NS, turns = 0;
    for (uint64_t waited = monotonic_ns() - since; !hold_await(hold, FIRST_LOOK_NS + waited / 2);) {
        waited = monotonic_ns() - since;
        uint64_t turns_now = task_read_times(capture->task).turns;
        if (turns && turns_now != turns)
            patience = MIN(waited + PATIENCE_NS, LONGEST_PATIENCE_NS);
        turns = turns_now;
        if (waited >= patience || hold_must_hurry(hold))
            return SKIP_NOT_RUNNING;
        if (!(signals_unused_now(capture->task) & signal_bit(timer->signal)))
            return await_unblocking(capture, hold) ? SKIP_NONE : SKIP_SIGNALLED;
    }
    return SKIP_NONE;
}

static enum skip await_timer(struct capture *capture, struct user_timer *timer, struct hold *hold,
                             struct thread_state *state)
{
    for (uint64_t since = monotonic_ns(), signals = 0;;) {
        enum skip skip = await_stop(capture, timer, hold, since);
        if (skip)
            return skip;
        bool is_ours = user_timer_stopped(timer, hold);
        hold->signal = is_ours ? 0 : hold->signal;
        memset(&state->general, 0, sizeof state->general);
        bool is_settled = passage_settle(hold, state, &capture->mending);
        if (hold->state == HOLD_LOST)
            return SKIP_NOT_RUNNING;
        struct system_call call = {.number = -1};
        bool in_call = thread_state_system_call(state, &call) || !is_settled;
        if (is_ours) {
            // The timer fires only in user mode, so a stop in a call means its signal was blocked;
            // or, on AArch64, that it fired at the instruction next to the call.
            history_note_timer(&capture->history, in_call && passage_may_unblock_signals(&call) &&
                                                      call.result != RESTART_UNSEEN);
            return !in_call && user_timer_was_punctual(timer) ? SKIP_NONE : SKIP_IN_SYSTEM_CALL;
        }
        // To give up here would rob the threads that get many signals of their windows.
        if (hold->state != HOLD_SIGNALLED || monotonic_ns() - since >= PATIENCE_NS ||
            ++signals == SIGNAL_LIMIT)
            return SKIP_SIGNALLED;
        hold_resume(hold, false);
    }
}

static enum skip seize(struct capture *capture, const struct catch_plan *plan, struct hold *hold)
{
    if (refusal_for_leak_check(capture->task, &capture->layout))
        return SKIP_LEAK_CHECKER;
    if (!parent_may_be_stopped(capture->task, &capture->history.process))
        return SKIP_FILTERED_PARENT;
    // Only at this point: polling for the thread at real-time priority could starve other tasks.
    priority_raise(plan->sandbox);
    int code = hold_seize(hold, capture->task, plan->cancelled);
    return code ? refusal_explain(capture->task, code) : SKIP_NONE;
}

static enum skip catch_by_preemption(struct capture *capture, const struct catch_plan *plan,
                                     struct hold *hold, struct thread_state *state)
{
    if (!preemption_await(capture->task, usual_burst(plan->times), PATIENCE_NS, plan->cancelled))
        return SKIP_NOT_RUNNING;
    enum skip skip = seize(capture, plan, hold);
    if (skip)
        return skip;
    hold_interrupt(hold);
    // Reads the seccomp filters at any kind of stop, so that no further stop is needed for that. If
    // they are harmless, later windows may use a timer.
    if (plan->is_vulnerable && hold->state != HOLD_LOST)
        (void)parent_may_have_children(capture->task, &capture->history.process);
    bool is_settled = passage_settle(hold, state, &capture->mending);
    struct system_call call;
    if (hold->state == HOLD_LOST)
        return SKIP_NOT_RUNNING;
    if (!is_settled || thread_state_system_call(state, &call))
        return SKIP_IN_SYSTEM_CALL;
    return hold->state == HOLD_STOPPED ? SKIP_NONE : SKIP_SIGNALLED;
}

enum skip catch_thread(struct capture *capture, const struct catch_plan *plan, struct hold *hold,
                       struct user_timer *timer, struct thread_state *state)
{
    // With a timer, the thread could run on into its leak check while we trace it.
    if (!signals_choose(plan->unused) || layout_has_leak_checker(&capture->layout))
        return catch_by_preemption(capture, plan, hold, state);
    uint64_t burst = usual_burst(plan->times);
    // A sleeping thread starts the timer at the start of a burst, so spread over a whole burst.
    uint64_t spread = PERIOD_SPREAD_NS + (await_running(capture, burst) ? 0 : burst);
    signal_set unused = capture->history.thread.is_trusted ? signals_unused_now(capture->task)
                                                           : signals_surely_unused(capture->task);
    int signal = signals_choose(plan->unused & unused);
    *timer = user_timer_open(capture->task, signal, user_timers_shortest_period() + up_to(spread));
    if (timer->fd < 0)
        return catch_by_preemption(capture, plan, hold, state);
    enum skip skip = seize(capture, plan, hold);
    if (skip)
        return skip;
    capture->by_timer = true;
    hold->may_spin = plan->may_spin && !capture->shared_cpu;
    user_timer_start(timer);
    skip = await_timer(capture, timer, hold, state);
    // The timer must not fire once we have let go.
    if (skip)
        user_timer_close(timer);
    return skip;
}
