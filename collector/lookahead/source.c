#include "collector/lookahead/source.h"

#include "base/clock.h"
#include "collector/lookahead/sampler.h"
#include "collector/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#define DEFAULT_OVERHEAD_PERCENT 2.0

static const char *const END_COUNTERS[END_COUNT] = {
    [END_FULL_DEPTH] = "windows.ended.full_depth",
    [END_SYSTEM_CALL] = "windows.ended.system_call",
    [END_UNPREDICTABLE] = "windows.ended.unpredictable_instruction",
    [END_UNSUPPORTED] = "windows.ended.unsupported_instruction",
    [END_FAULT] = "windows.ended.fault",
    [END_UNREADABLE] = "windows.ended.unreadable_memory",
    [END_SPIN] = "windows.ended.spin_loop",
    [END_CODE_WRITTEN] = "windows.ended.code_written",
    [END_RESTARTABLE] = "windows.ended.restartable_sequence",
    [END_LIMIT] = "windows.ended.size_limit",
};

static const char *const SKIP_COUNTERS[SKIP_COUNT] = {
    [SKIP_NOT_RUNNING] = "windows.skipped.not_running",
    [SKIP_IN_SYSTEM_CALL] = "windows.skipped.in_system_call",
    [SKIP_SIGNALLED] = "windows.skipped.signalled",
    [SKIP_TRACED] = "windows.skipped.traced_by_another",
    [SKIP_NOT_PERMITTED] = "windows.skipped.not_permitted",
    [SKIP_32_BIT] = "windows.skipped.32_bit",
    [SKIP_LEAK_CHECKER] = "windows.skipped.leak_checker",
    [SKIP_CODE_CHANGED] = "windows.skipped.code_changed",
    [SKIP_SANDBOX_FAILED] = "windows.skipped.sandbox_failed",
};

enum {
    ANNOUNCED_SLOTS = 256,
};

struct lookahead_source {
    struct source base;
    struct sampler *sampler;
    // The processes whose mappings the sink knows. We see no exits, so newer ones push older out.
    struct {
        pid_t process;
        uint64_t code_hash;
    } announced[ANNOUNCED_SLOTS];
};

static void deliver_window(struct lookahead_source *source, const struct finding *finding,
                           const struct event_sink *sink)
{
    pid_t process = finding->task.process;
    __auto_type slot = &source->announced[process % ANNOUNCED_SLOTS];
    if (slot->process && slot->process != process)
        event_emit(sink, &(struct event){.kind = EVENT_FORGET, .pid = slot->process});
    if (slot->process != process || slot->code_hash != finding->layout.code_hash)
        layout_announce(&finding->layout, process, sink);
    slot->process = process;
    slot->code_hash = finding->layout.code_hash;
    // Its middle says best where the time went, as its start may be a system call's return.
    size_t count = finding->branches.count;
    run_addr place = count ? finding->branches.items[count / 2].to : finding->start;
    event_emit(
        sink, &(struct event){.kind = EVENT_SAMPLE,
                              .pid = process,
                              .sample = {finding->task.thread, place, true, finding->branches.count,
                                         finding->branches.items, finding->weight}});
    event_emit_counter(sink, "windows.taken", 1);
    event_emit_counter(sink, "windows.branches", finding->branches.count);
    event_emit_counter(sink, END_COUNTERS[finding->end], 1);
}

static void deliver(struct lookahead_source *source, const struct event_sink *sink)
{
    AUTO_VECTOR finding_list findings;
    sampler_tend(source->sampler, &findings);
    vector_each (finding, &findings) {
        if (finding->skip)
            event_emit_counter(sink, SKIP_COUNTERS[finding->skip], 1);
        else
            deliver_window(source, finding, sink);
        event_emit_counter(sink, "windows.calls_mended", finding->mending == MENDING_DONE);
        event_emit_counter(sink, "windows.calls_cut_short", finding->mending == MENDING_FAILED);
        event_emit_counter(sink, "windows.stopped_us", finding->stopped_ns / NS_PER_US);
        finding_deinit(finding);
    }
}

static void pump(struct source *base, const struct event_sink *sink, int wake_fd, int timeout_ms)
{
    deliver((struct lookahead_source *)base, sink);
    poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, timeout_ms);
}

static void finish(struct source *base, const struct event_sink *sink)
{
    struct lookahead_source *source = (struct lookahead_source *)base;
    struct sampler_totals totals = sampler_stop(source->sampler);
    deliver(source, sink);
    event_emit_counter(sink, "windows.taken", 0);
    event_emit_counter(sink, END_COUNTERS[END_FULL_DEPTH], 0);
    event_emit_counter(sink, "windows.cost_us", totals.cost_ns / NS_PER_US);
    event_emit_counter(sink, "windows.running_us", totals.running_ns / NS_PER_US);
    event_emit_counter(sink, "windows.workers", totals.workers);
}

static void destroy(struct source *base)
{
    sampler_destroy(((struct lookahead_source *)base)->sampler);
    free(base);
}

static struct error *explain_no_ptrace(int code)
{
    long scope = rights_ptrace_scope();
    if (scope == 2)
        return error_new("Yama forbids ptrace (sudo sysctl kernel.yama.ptrace_scope=1 allows it)");
    if (scope > 2)
        return error_new("Yama forbids ptrace until the next boot");
    if (rights_under_seccomp())
        return error_errno(code, "ptrace is denied, perhaps by the seccomp filter in force "
                                 "(docker run --cap-add SYS_PTRACE allows it)");
    return error_errno(code, "ptrace is denied, as it is under a debugger or strace -f");
}

static struct error *check_access(pid_t pid)
{
    struct task_id task = {pid, pid};
    struct hold hold;
    int code = hold_begin(&hold, task, NULL);
    if (code)
        return explain_no_ptrace(code);
    hold_end(&hold);
    AUTO_FREE char *path = xasprintf(TASK_PATH "/mem", pid, pid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return error_errno(errno, "cannot open %s (mount /proc)", path);
    AUTO_VECTOR pid_list children = {0};
    task_list_children((struct task_id){getpid(), getpid()}, &children);
    vector_each (child, &children) {
        if (*child == pid)
            return NULL;
    }
    return error_new("/proc does not list our children (it must be this pid namespace's, from a "
                     "kernel with CONFIG_PROC_CHILDREN)");
}

struct error *lookahead_source_open(const struct source_options *options, pid_t pid,
                                    struct source **result)
{
    TRY(check_access(pid));
    double percent =
        options->overhead_percent > 0 ? options->overhead_percent : DEFAULT_OVERHEAD_PERCENT;
    struct sampler *sampler = NULL;
    TRY(sampler_create(pid, percent / 100, (uint32_t)options->depth, &sampler));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct lookahead_source *source = xcalloc(1, sizeof *source);
    source->sampler = sampler;
    source->base = (struct source){.pump = pump, .finish = finish, .destroy = destroy};
    source->base.event =
        options->depth ? xasprintf("%g%% overhead, depth %u", percent, (unsigned)options->depth)
                       : xasprintf("%g%% overhead", percent);
    *result = &source->base;
    return NULL;
}
