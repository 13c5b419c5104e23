#include "collector/lookahead/probe.h"

#include "base/u64_map.h"
#include "collector/lookahead/catch.h"
#include "collector/lookahead/follow.h"
#include "collector/lookahead/pinning.h"
#include "collector/lookahead/refusal.h"
#include "collector/rights.h"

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

static enum skip stop_and_look(struct sandbox *sandbox, struct finding *finding,
                               const struct probe_plan *plan, const struct catch_plan *catch,
                               const struct pinning *pinning, struct hold *hold)
{
    struct thread_state state;
    enum skip skip = catch_thread(finding, catch, hold, &state);
    hold->held_ns += hold->stops ? STOPPING_NS : 0;
    hold->waiting_before = catch->times.waiting;
    // It may have made one while we waited for it.
    if (!skip && finding->must_stay_childless && refusal_has_children(finding->task))
        skip = SKIP_FILTERED_PARENT;
    if (!skip) {
        if (!finding->by_timer)
            pinning_return(pinning);
        hold->may_spin = plan->has_spare_cpu;
        hold->limit_ns = plan->max_stop_ns - RELEASING_NS;
        skip = follow_thread(sandbox, finding, hold, &state, plan->limits);
    }
    // Its code may be gone soon after we let go, and the window then could not be checked.
    if (skip || !(finding->is_young || finding->end == END_SYSTEM_CALL))
        finding_release(finding, hold);
    skip = skip ?: follow_verify(sandbox, finding, hold);
    finding_release(finding, hold);
    finding->stops = hold->stops;
    finding->stopped_ns = hold->held_ns;
    return skip;
}

static enum skip take_window(struct sandbox *sandbox, struct finding *finding,
                             const struct probe_plan *plan, struct hold *hold)
{
    struct task_id task = finding->task;
    struct task_status status;
    if (!task_read_status(task, &status))
        return SKIP_NOT_RUNNING;
    finding->parent = status.parent;
    finding->must_stay_childless = status.threads > 1 && refusal_fears_child_signals(task);
    if (finding->must_stay_childless && refusal_has_children(task))
        return SKIP_FILTERED_PARENT;
    struct task_times before = task_read_times(task);
    bool young = finding->is_young;
    bool uses_timer = plan->has_timers && !may_lose_privileges(task, young);
    struct catch_plan catch = {plan->has_spare_cpu, uses_timer ? signals_unused_by(task) : 0,
                               before, plan->cancelled};
    finding->lacks_signal = uses_timer && !signals_choose(catch.unused);
    if (plan->distrusts_signals)
        catch.unused = 0;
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
    finding->shared_cpu = same_cpu;
    enum skip skip = follow_prepare(sandbox, finding, hold)
                         ?: stop_and_look(sandbox, finding, plan, &catch, &pinning, hold);
    uint64_t waited = task_read_times(task).waiting;
    // The wakings between its stops have been counted, and the last is like them.
    uint64_t waking =
        finding->stops && waited > before.waiting ? (waited - before.waiting) / finding->stops : 0;
    finding->stopped_ns += waking < LONGEST_WAKING_NS ? waking : LONGEST_WAKING_NS;
    return skip;
}

struct finding probe_thread(struct sandbox *sandbox, struct pick pick,
                            const struct probe_plan *plan, struct hold *hold)
{
    *hold = (struct hold){.state = HOLD_FREE};
    struct finding finding = {pick.task, pick.is_young, plan->call_patience_ns,
                              .skip = SKIP_SANDBOX_FAILED};
    AUTO_ERROR struct error *error = sandbox->pid ? NULL : sandbox_start(sandbox);
    if (error)
        return finding;
    finding.skip = take_window(sandbox, &finding, plan, hold);
    if (finding.skip == SKIP_SANDBOX_FAILED)
        sandbox_stop(sandbox);
    if (finding.skip)
        finding_deinit(&finding);
    return finding;
}
