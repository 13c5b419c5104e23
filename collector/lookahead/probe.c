#include "collector/lookahead/probe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/u64_map.h"
#include "collector/lookahead/pinning.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

enum {
    // A thread that takes longer to stop was waiting for a CPU or busy in the kernel, at no cost.
    STOPPING_NS = 40 * 1000,
    YOUNG_NS = 5 * 1000 * 1000, // of CPU time; such a thread may be gone at any moment
    PATIENCE_NS = 50 * 1000 * 1000,
    SHORTEST_NAP_NS = 50 * 1000,
    LONGEST_NAP_NS = 2 * 1000 * 1000,
    STOPS = 3, // for one window, if the thread is found going to sleep
};

// LeakSanitizer traces all threads at exit, from a new child, and reports false leaks if it cannot.
// Holding the thread that is about to do that does no harm, and it is nearly always the first.
static bool may_meet_leak_check(const struct finding *finding)
{
    if (!layout_has_leak_checker(&finding->layout))
        return false;
    if (finding->task.thread != finding->task.process)
        return true;
    AUTO_VECTOR pid_list children = {0};
    task_list_children(finding->task, &children);
    vector_each (child, &children) {
        // That child is made with no exit signal.
        struct task_status status;
        if (task_read_status((struct task_id){*child, *child}, &status) && !status.exit_signal)
            return true;
    }
    return false;
}

static enum skip explain_refusal(struct task_id task, int code)
{
    AUTO_FREE char *text = file_read_text(TASK_PATH "/status", task.process, task.thread);
    if (code == ESRCH || !text || !task_has_memory(task))
        return SKIP_NOT_RUNNING;
    const char *field = strstr(text, "\nTracerPid:");
    pid_t tracer = field ? (pid_t)strtol(field + strlen("\nTracerPid:"), NULL, 10) : 0;
    struct task_status status;
    if (tracer) {
        // It may be another of our workers, and one that has lost its hold ends to let go.
        bool ours = task_read_status((struct task_id){getpid(), tracer}, &status);
        return ours || (kill(tracer, 0) && errno == ESRCH) ? SKIP_NOT_RUNNING : SKIP_TRACED;
    }
    // An exec or an exit refuses us for a moment; what lasts also keeps us from its memory.
    AUTO_CLOSE int memory = task_open_memory(task);
    return memory < 0 && (errno == EACCES || errno == EPERM) ? SKIP_NOT_PERMITTED
                                                             : SKIP_NOT_RUNNING;
}

// Reads the mappings, and hands them and the memory to the sandbox.
static enum skip show_process(struct sandbox *sandbox, struct finding *finding)
{
    struct task_id task = finding->task;
    AUTO_CLOSE int memory = task_open_memory(task);
    if (memory < 0)
        return explain_refusal(task, errno);
    layout_deinit(&finding->layout);
    if (!layout_read(&finding->layout, task))
        return SKIP_NOT_RUNNING;
    if (layout_is_32_bit(&finding->layout))
        return SKIP_32_BIT;
    layout_describe(&finding->layout, &sandbox->exchange->view);
    return sandbox_prepare(sandbox, memory) ? SKIP_NONE : SKIP_SANDBOX_FAILED;
}

static uint64_t usual_burst(struct task_times times)
{
    uint64_t burst = times.running / (times.turns ?: 1);
    return burst < SHORTEST_NAP_NS  ? SHORTEST_NAP_NS
           : burst > LONGEST_NAP_NS ? LONGEST_NAP_NS
                                    : burst;
}

// The thread was picked for being on a CPU, and is owed a window even if it has gone to sleep
// since; or threads that run in short bursts would hardly be seen. We look about once a burst,
// since looking all the time would always catch it at a burst's start.
static enum skip await_running(struct finding *finding, uint64_t burst)
{
    uint64_t since = monotonic_ns();
    struct task_status status;
    while (task_read_status(finding->task, &status) && !task_has_ended(&status)) {
        if (status.state == 'R') {
            finding->shared_cpu = status.cpu == sched_getcpu();
            return may_meet_leak_check(finding) ? SKIP_LEAK_CHECKER : SKIP_NONE;
        }
        uint64_t now = monotonic_ns();
        if (now - since > PATIENCE_NS)
            break;
        nanosleep(&(struct timespec){.tv_nsec = (long)(burst / 2 + hash_u64(now) % burst)}, NULL);
    }
    return SKIP_NOT_RUNNING;
}

static enum skip collect(struct sandbox *sandbox, struct finding *finding)
{
    bool valid;
    if (!sandbox_verify(sandbox, &valid))
        return SKIP_SANDBOX_FAILED;
    // The mappings were read before the stop, and an exec or a dlopen may have come in between.
    AUTO(layout_deinit) struct layout now = {0};
    bool exists = layout_read(&now, finding->task);
    if (!valid || (exists && now.files_hash != finding->layout.files_hash))
        return exists ? SKIP_CODE_CHANGED : SKIP_NOT_RUNNING;

    const volatile struct window *window = &sandbox->exchange->window;
    uint32_t count = window->count, stack_size = window->stack_size;
    finding->end = window->end;
    finding->effort = window->effort;
    finding->start.v = window->start.v;
    if (count > WINDOW_DEPTH_LIMIT || stack_size > STACK_COPY_LIMIT ||
        (unsigned)finding->end >= END_COUNT)
        return SKIP_SANDBOX_FAILED;
    if (stack_size) {
        finding->registers = sandbox->exchange->window.registers;
        vector_reserve(&finding->stack, (size_t)stack_size);
        memcpy(finding->stack.items, sandbox->exchange->window.stack, stack_size);
        finding->stack.count = stack_size;
    }
    vector_reserve(&finding->branches, (size_t)count);
    while (count--) {
        const volatile struct taken_branch *taken = &window->branches[count];
        vector_push(&finding->branches, (struct branch){{taken->from.v}, {taken->to.v}, 0});
    }
    return SKIP_NONE;
}

static enum skip compute(struct sandbox *sandbox, struct finding *finding,
                         const struct thread_state *state)
{
    struct exchange *exchange = sandbox->exchange;
    exchange->state.general = state->general;
    if (!sandbox_run(sandbox))
        return SKIP_SANDBOX_FAILED;
    if (exchange->window.end != END_UNREADABLE)
        return SKIP_NONE;
    // Mostly the heap has grown since we read the mappings.
    exchange->view.has_spare_cpu = false;
    exchange->state.general = state->general;
    return show_process(sandbox, finding) ?: sandbox_run(sandbox) ? SKIP_NONE : SKIP_SANDBOX_FAILED;
}

static enum skip look_ahead(struct sandbox *sandbox, struct hold *hold, struct finding *finding)
{
    struct thread_state state;
    if (hold->state == HOLD_LOST || !thread_state_read_general(&state, hold->task.thread))
        return SKIP_NOT_RUNNING;
    struct system_call call;
    if (thread_state_system_call(&state, &call)) {
        uint64_t before = monotonic_ns();
        enum mending mending = call_mend(hold, &state, &call);
        finding->mending = mending > finding->mending ? mending : finding->mending;
        // That is time which it would have spent blocked anyway.
        if (mending == MENDING_DONE || mending == MENDING_ABANDONED)
            hold->stopped_at = monotonic_ns(), hold->asked_at += hold->stopped_at - before;
        // A thread that makes calls often nearly always stops on its way out of one.
        if (mending != MENDING_NEEDLESS || !system_call_is_over(&call))
            return SKIP_IN_SYSTEM_CALL;
    }
    if (hold->state != HOLD_STOPPED)
        return SKIP_SIGNALLED;
    if (!thread_state_read_extended(&sandbox->exchange->state, hold->task.thread))
        return SKIP_NOT_RUNNING;
    return compute(sandbox, finding, &state);
}

static enum skip stop_and_look(struct sandbox *sandbox, struct finding *finding, bool young,
                               const atomic_bool *cancelled)
{
    struct hold hold;
    int code = hold_begin(&hold, finding->task, cancelled);
    if (code)
        return explain_refusal(finding->task, code);
    enum skip skip = look_ahead(sandbox, &hold, finding);
    if (young && !skip)
        skip = collect(sandbox, finding);
    // Read first: the thread may take our CPU as it wakes.
    uint64_t held = monotonic_ns() - hold.stopped_at, stopping = hold.stopped_at - hold.asked_at;
    finding->hold_lost = !hold_end(&hold);
    finding->stopped_ns += held + (stopping < STOPPING_NS ? stopping : STOPPING_NS);
    return skip || young ? skip : collect(sandbox, finding);
}

static enum skip take_window(struct sandbox *sandbox, struct finding *finding, bool has_spare_cpu,
                             const atomic_bool *cancelled)
{
    struct task_status status;
    if (!task_read_status(finding->task, &status))
        return SKIP_NOT_RUNNING;
    finding->parent = status.parent;
    struct task_times before = task_read_times(finding->task);
    uint64_t burst = usual_burst(before);
    bool young = before.running < YOUNG_NS;
    // With no CPU to spare, the thread's own is the cheapest, as the stop leaves it idle. But from
    // there we would only ever see a thread that sleeps often just as it wakes.
    bool same_cpu = !has_spare_cpu && (young || burst == LONGEST_NAP_NS);
    AUTO(pinning_end) struct pinning pinning = pinning_begin(sandbox->pid, status.cpu, same_cpu);
    struct process_view *view = &sandbox->exchange->view;
    view->identity = hash_u64((uint32_t)finding->task.process);
    view->has_other_threads = status.threads > 1;
    view->has_spare_cpu = has_spare_cpu && !young;
    enum skip skip = show_process(sandbox, finding);
    for (int left = skip ? 0 : STOPS; left--;) {
        skip = await_running(finding, burst) ?: stop_and_look(sandbox, finding, young, cancelled);
        if (skip != SKIP_IN_SYSTEM_CALL || finding->hold_lost || *cancelled)
            break;
    }
    uint64_t waited = task_read_times(finding->task).waiting;
    if (finding->stopped_ns && waited > before.waiting)
        finding->waking_ns = waited - before.waiting;
    return skip;
}

struct finding probe_thread(struct sandbox *sandbox, struct task_id task,
                            struct window_limits limits, bool has_spare_cpu,
                            const atomic_bool *cancelled)
{
    struct finding finding = {task, .skip = SKIP_SANDBOX_FAILED};
    AUTO_ERROR struct error *error = sandbox->pid ? NULL : sandbox_start(sandbox);
    if (error)
        return finding;
    sandbox->exchange->limits = limits;
    finding.skip = take_window(sandbox, &finding, has_spare_cpu, cancelled);
    if (finding.skip == SKIP_SANDBOX_FAILED)
        sandbox_stop(sandbox);
    if (finding.skip)
        finding_deinit(&finding);
    return finding;
}

void finding_deinit(struct finding *finding)
{
    vector_free(&finding->branches);
    vector_free(&finding->stack);
    layout_deinit(&finding->layout);
}
