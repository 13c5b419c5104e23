#include "collector/lookahead/probe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/u64_map.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

enum {
    // A thread that takes longer to stop was waiting for a CPU or busy in the kernel, at no cost.
    STOPPING_NS = 40 * 1000,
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
    // A thread that is exiting has no memory left to list.
    if (code == ESRCH || !text || !strstr(text, "\nVmSize:"))
        return SKIP_NOT_RUNNING;
    const char *field = strstr(text, "\nTracerPid:");
    pid_t tracer = field ? (pid_t)strtol(field + strlen("\nTracerPid:"), NULL, 10) : 0;
    struct task_status status;
    if (tracer) // perhaps another of our workers
        return task_read_status((struct task_id){getpid(), tracer}, &status) ? SKIP_NOT_RUNNING
                                                                             : SKIP_TRACED;
    // An exec or an exit refuses us for a moment; what lasts also keeps us from its memory.
    AUTO_FREE char *path = xasprintf(TASK_PATH "/mem", task.process, task.thread);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory < 0 && (errno == EACCES || errno == EPERM) ? SKIP_NOT_PERMITTED
                                                             : SKIP_NOT_RUNNING;
}

// Reads the mappings, and hands them and the memory to the sandbox.
static enum skip show_process(struct sandbox *sandbox, struct finding *finding)
{
    struct task_id task = finding->task;
    AUTO_FREE char *path = xasprintf(TASK_PATH "/mem", task.process, task.thread);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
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

static enum skip prepare(struct sandbox *sandbox, struct finding *finding)
{
    struct task_status status;
    if (!task_read_status(finding->task, &status) || status.state != 'R')
        return SKIP_NOT_RUNNING;
    struct process_view *view = &sandbox->exchange->view;
    view->identity = hash_u64((uint32_t)finding->task.process);
    view->has_other_threads = status.threads > 1;
    enum skip skip = show_process(sandbox, finding);
    if (skip)
        return skip;
    // Last, so that the answers still hold when we stop it.
    if (!task_read_status(finding->task, &status) || status.state != 'R')
        return SKIP_NOT_RUNNING;
    finding->shared_cpu = status.cpu == sched_getcpu();
    return may_meet_leak_check(finding) ? SKIP_LEAK_CHECKER : SKIP_NONE;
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
        finding->mending = call_mend(hold, &state, &call);
        // That is time which it would have spent blocked anyway.
        if (finding->mending == MENDING_DONE)
            hold->stopped_at = monotonic_ns(), hold->asked_at += hold->stopped_at - before;
        return SKIP_IN_SYSTEM_CALL;
    }
    if (hold->state != HOLD_STOPPED)
        return SKIP_SIGNALLED;
    if (!thread_state_read_extended(&sandbox->exchange->state, hold->task.thread))
        return SKIP_NOT_RUNNING;
    return compute(sandbox, finding, &state);
}

static enum skip stop_and_look(struct sandbox *sandbox, struct finding *finding,
                               const atomic_bool *cancelled)
{
    struct hold hold;
    int code = hold_begin(&hold, finding->task, cancelled);
    if (code)
        return explain_refusal(finding->task, code);
    enum skip skip = look_ahead(sandbox, &hold, finding);
    // Read first: the thread may take our CPU as it wakes.
    uint64_t held = monotonic_ns() - hold.stopped_at, stopping = hold.stopped_at - hold.asked_at;
    finding->hold_lost = !hold_end(&hold);
    finding->stopped_ns = held + (stopping < STOPPING_NS ? stopping : STOPPING_NS);
    return skip;
}

static enum skip collect(struct sandbox *sandbox, struct finding *finding)
{
    bool valid;
    if (!sandbox_verify(sandbox, &valid))
        return SKIP_SANDBOX_FAILED;
    // The mappings were read before the stop, and an exec or a dlopen may have come in between.
    AUTO(layout_deinit) struct layout now = {0};
    if (!valid ||
        (layout_read(&now, finding->task) && now.files_hash != finding->layout.files_hash))
        return SKIP_CODE_CHANGED;

    const volatile struct window *window = &sandbox->exchange->window;
    uint32_t count = window->count;
    finding->end = window->end;
    finding->start.v = window->start.v;
    if (count > WINDOW_DEPTH_LIMIT || (unsigned)finding->end >= END_COUNT)
        return SKIP_SANDBOX_FAILED;
    vector_reserve(&finding->branches, (size_t)count);
    while (count--) {
        const volatile struct taken_branch *taken = &window->branches[count];
        vector_push(&finding->branches, (struct branch){{taken->from.v}, {taken->to.v}, 0});
    }
    return SKIP_NONE;
}

// Left to itself, the scheduler would move us or the sandbox to the CPU that the stop leaves idle:
// a slow wake-up, cold caches, and the thread's CPU taken when it wants it back.
static bool stay_on_this_cpu(pid_t sandbox, cpu_set_t *allowed)
{
    int cpu = sched_getcpu();
    cpu_set_t here;
    CPU_ZERO(&here);
    if (cpu < 0 || cpu >= CPU_SETSIZE || sched_getaffinity(0, sizeof *allowed, allowed) < 0)
        return false;
    CPU_SET((size_t)cpu, &here);
    sched_setaffinity(sandbox, sizeof here, &here);
    return sched_setaffinity(0, sizeof here, &here) == 0;
}

struct finding probe_thread(struct sandbox *sandbox, struct task_id task,
                            struct window_limits limits, bool has_spare_cpu,
                            const atomic_bool *cancelled)
{
    struct finding finding = {task, .skip = SKIP_SANDBOX_FAILED};
    AUTO_ERROR struct error *error = sandbox->pid ? NULL : sandbox_start(sandbox);
    if (error)
        return finding;
    cpu_set_t allowed;
    bool pinned = stay_on_this_cpu(sandbox->pid, &allowed);
    sandbox->exchange->limits = limits;
    sandbox->exchange->view.has_spare_cpu = has_spare_cpu;
    uint64_t waited_before = task_read_times(task).waiting;
    finding.skip = prepare(sandbox, &finding)
                       ?: stop_and_look(sandbox, &finding, cancelled) ?: collect(sandbox, &finding);
    uint64_t waited = task_read_times(task).waiting;
    finding.waking_ns = finding.stopped_ns && waited > waited_before ? waited - waited_before : 0;
    if (pinned)
        sched_setaffinity(0, sizeof allowed, &allowed);
    if (finding.skip == SKIP_SANDBOX_FAILED)
        sandbox_stop(sandbox);
    if (finding.skip)
        finding_deinit(&finding);
    return finding;
}

void finding_deinit(struct finding *finding)
{
    vector_free(&finding->branches);
    layout_deinit(&finding->layout);
}
