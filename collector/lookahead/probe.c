#include "collector/lookahead/probe.h"

#include "base/u64_map.h"
#include "collector/lookahead/catch.h"
#include "collector/lookahead/follow.h"
#include "collector/lookahead/parent.h"
#include "collector/lookahead/pinning.h"
#include "collector/process/rights.h"

#include <linux/capability.h>

enum {
    LONG_BURST_NS = 2 * 1000 * 1000,
    STOPPING_NS = 10 * 1000,   // from a thread's last instruction until we see it stopped
    RELEASING_NS = 100 * 1000, // from the deadline until we have woken and let go
    // A thread that waits longer for a CPU would have waited without us.
    LONGEST_WAKING_NS = 150 * 1000,
};

// A timer has the thread run on while it is traced. A setuid program that it executed then would
// lose its privileges, unless we have the right to trace anything; and new processes often exec.
static bool may_lose_privileges(struct task_id task, bool young)
{
    return young && task.thread == task.process && !rights_has_capability(CAP_SYS_PTRACE);
}

// The signals that a timer may raise in the thread.
static signal_set trusted_signals(struct capture *capture, const struct probe_plan *plan,
                                  const struct task_signals *signals)
{
    struct history *history = &capture->history;
    if (!plan->has_timers || history->process.shuns_timers ||
        may_lose_privileges(capture->task, capture->is_young))
        return 0;
    signal_set unused = signals_unused(capture->task, signals);
    if (!signals_choose(unused))
        history_note_signals_used(history);
    return history->thread.stops_wanted ? 0 : unused;
}

static enum skip stop_and_look(struct sandbox *sandbox, struct capture *capture,
                               const struct probe_plan *plan, const struct catch_plan *catch,
                               const struct pinning *pinning, struct hold *hold)
{
    struct thread_state state;
    AUTO(user_timer_close) struct user_timer timer = {.fd = -1};
    enum skip skip = catch_thread(capture, catch, hold, &timer, &state);
    hold->held_ns += hold->stops ? STOPPING_NS : 0;
    hold->waiting_before = catch->times.waiting;
    if (!skip && plan->has_timers && !capture->history.thread.is_trusted) {
        if (signals_choose(signals_unblocked_in_stop(capture->task)))
            history_note_signals_unused(&capture->history);
        else
            history_note_signals_used(&capture->history);
    }
    // The thread may have made a child while we waited for it to stop.
    if (!skip && !parent_may_stay_stopped(capture->task, &capture->history.process))
        skip = SKIP_FILTERED_PARENT;
    if (!skip) {
        if (!capture->by_timer)
            pinning_return(pinning);
        hold->may_spin = plan->has_spare_cpu && !capture->shared_cpu;
        hold->limit_ns = plan->max_stop_ns - RELEASING_NS;
        hold->call_patience_ns = plan->call_patience_ns;
        skip = follow_thread(sandbox, capture, hold, &state, plan->limits);
    }
    // A young thread, or one at a system call, may exit or exec as soon as we let go, and the
    // window could then not be verified. So such a thread stays held.
    if (skip || !(capture->is_young || capture->end == END_SYSTEM_CALL))
        capture_release(capture, hold);
    skip = skip ?: follow_verify(sandbox, capture, hold);
    capture_release(capture, hold);
    capture->stops = hold->stops;
    capture->stopped_ns = hold->held_ns;
    return skip;
}

static enum skip take_window(struct sandbox *sandbox, struct capture *capture,
                             const struct probe_plan *plan, struct hold *hold)
{
    struct task_id task = capture->task;
    struct task_status status;
    struct task_signals signals;
    if (!task_read_status(task, &status) || !task_read_signals(task, &signals))
        return SKIP_NOT_RUNNING;
    capture->parent = status.parent;
    if (status.threads > 1 && parent_has_stricter_sibling(task, &signals))
        return SKIP_FILTERED_PARENT;
    bool is_vulnerable =
        signals.seccomp_filters && parent_is_vulnerable(task, &capture->history.process);
    struct task_times before = task_read_times(task);
    bool young = capture->is_young;
    // With a timer, a vulnerable thread could run on and make children while we trace it.
    signal_set unused = is_vulnerable ? 0 : trusted_signals(capture, plan, &signals);
    struct catch_plan catch = {plan->has_spare_cpu, unused,        before,
                               sandbox->pid,        is_vulnerable, plan->cancelled};
    // With no CPU to spare, the thread's own is the cheapest, as the stop leaves it idle. But from
    // there we would only ever see a thread that sleeps often just as it wakes.
    bool same_cpu =
        !plan->has_spare_cpu && (young || before.running >= before.turns * LONG_BURST_NS);
    AUTO(pinning_end) struct pinning pinning = pinning_begin(sandbox->pid, status.cpu, same_cpu);
    struct process_view *view = &sandbox->exchange->view;
    view->identity = hash_u64((uint32_t)task.process);
    view->cpu = (uint32_t)status.cpu;
    view->has_other_threads = status.threads > 1;
    view->has_spare_cpu = plan->has_spare_cpu && !young;
    capture->shared_cpu = same_cpu;
    enum skip skip = follow_prepare(sandbox, capture, hold)
                         ?: stop_and_look(sandbox, capture, plan, &catch, &pinning, hold);
    uint64_t waited = task_read_times(task).waiting;
    // Adds the wait for a CPU after the last stop, estimated as the mean wait per stop.
    uint64_t waking =
        capture->stops && waited > before.waiting ? (waited - before.waiting) / capture->stops : 0;
    capture->stopped_ns += waking < LONGEST_WAKING_NS ? waking : LONGEST_WAKING_NS;
    return skip;
}

struct capture probe_thread(struct sandbox *sandbox, struct pick pick,
                            const struct probe_plan *plan, struct hold *hold)
{
    *hold = (struct hold){.state = HOLD_FREE};
    struct capture capture = {pick.task, pick.is_young, pick.stands_for_ns,
                              .history = plan->history, .skip = SKIP_SANDBOX_FAILED};
    AUTO_ERROR struct error *error = sandbox->pid ? NULL : sandbox_start(sandbox);
    if (error)
        return capture;
    capture.skip = take_window(sandbox, &capture, plan, hold);
    if (capture.skip == SKIP_SANDBOX_FAILED)
        sandbox_stop(sandbox);
    if (capture.skip)
        capture_deinit(&capture);
    return capture;
}
