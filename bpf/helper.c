#include "bpf/helper.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"
#include "bpf/call_hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <tracker.skel.h>

enum {
    SNAPSHOT_LIMIT = 256 << 20,
    PATIENCE_NS = 20 * 1000 * 1000, // for a message that another CPU is still writing
    KERNEL_ENOTSUPP = 524,          // kernel-internal EOPNOTSUPP, for which libc has no text
};

struct bpf_helper {
    struct tracker *program;
    struct ring_buffer *ring;
    bpf_receiver *receive;
    void *context;
    uint64_t latest_time, losses_seen;
    bool can_snapshot; // the task_vma iterator can be limited to one task
};

static int pass_on(void *context, void *bytes, size_t size)
{
    struct bpf_helper *helper = context;
    const struct bpf_message *message = bytes;
    if (size >= sizeof *message && size >= bpf_message_size(message)) {
        helper->latest_time = message->time;
        helper->receive(helper->context, message);
    }
    return 0;
}

// With P2B_BPF_LOG set, libbpf and the verifier say why a program is refused.
__attribute__((format(printf, 2, 0))) static int print_log(enum libbpf_print_level level,
                                                           const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("P2B_BPF_LOG") ? vfprintf(stderr, format, arguments) : 0;
}

static struct error *explain(int code, const char *step)
{
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return error_new("the kernel does not describe its types (it needs CONFIG_DEBUG_INFO_BTF)");
    if (code == EPERM)
        return error_new("BPF is denied (it needs root, or CAP_BPF and CAP_PERFMON, and a policy "
                         "that allows tracing)");
    return error_errno(code,
                       "cannot %s the BPF program, which needs Linux 5.17 and system call "
                       "tracepoints (P2B_BPF_LOG=1 shows details)",
                       step);
}

static struct error *explain_hooks(enum bpf_hooks hooks, int code, const char *step)
{
    if (code == KERNEL_ENOTSUPP)
        code = EOPNOTSUPP;
    return hooks == BPF_HOOKS_ON_FUNCTIONS
               ? error_errno(code, "the kernel refuses to %s BPF hooks on its functions", step)
               : explain(code, step);
}

static int link_snapshot(const struct bpf_helper *helper, union bpf_iter_link_info whom)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &whom, .iter_info_len = sizeof whom);
    return bpf_link_create(bpf_program__fd(helper->program->progs.snapshot), 0, BPF_TRACE_ITER,
                           &options);
}

static struct error *load(struct bpf_helper *helper, struct bpf_scope scope, enum bpf_hooks hooks)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) < 0)
        return error_errno(errno, "cannot find our pid namespace in /proc");
    libbpf_set_print(print_log);
    struct tracker *program = helper->program = tracker__open();
    if (!program)
        return explain(errno, "open");
    program->rodata->our_pid_namespace = (uint32_t)namespace.st_ino;
    program->rodata->page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    program->rodata->follows_all = scope.all;
    program->rodata->follows_cgroup = scope.cgroup >= 0;
    bpf_program__set_autoattach(program->progs.snapshot, false);
    TRY(call_hooks_choose(program, hooks));
    if (tracker__load(program))
        return explain_hooks(hooks, errno, "load");
    if (scope.cgroup >= 0 &&
        bpf_map_update_elem(bpf_map__fd(program->maps.cgroup), &(uint32_t){0}, &scope.cgroup, 0))
        return error_errno(errno, "BPF cannot follow this cgroup (it needs cgroup v2)");
    // Linux 6.1 refuses both a tid and a pid. Older kernels accept both, as they ignore the filter.
    AUTO_CLOSE int contradiction =
        link_snapshot(helper, (union bpf_iter_link_info){.task = {.tid = 1, .pid = 1}});
    helper->can_snapshot = contradiction < 0;
    helper->ring = ring_buffer__new(bpf_helper_fd(helper), pass_on, helper, NULL);
    if (!helper->ring || tracker__attach(program))
        return explain_hooks(hooks, errno, "attach");
    return hooks == BPF_HOOKS_ON_FUNCTIONS ? call_hooks_test(program) : NULL;
}

struct error *bpf_helper_open(struct bpf_scope scope, enum bpf_hooks hooks, bpf_receiver *receive,
                              void *context, struct bpf_helper **result)
{
    // Making a map tests our rights in one system call, before libbpf reads all the kernel's BTF.
    AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_CGROUP_ARRAY, NULL, 4, 4, 1, NULL);
    if (map < 0)
        return explain(errno, "load");
    struct bpf_helper *helper = xcalloc(1, sizeof *helper);
    *helper = (struct bpf_helper){.receive = receive, .context = context};
    struct error *error = load(helper, scope, hooks);
    if (error)
        bpf_helper_close(helper);
    else
        *result = helper;
    return error;
}

void bpf_helper_close(struct bpf_helper *helper)
{
    ring_buffer__free(helper->ring);
    tracker__destroy(helper->program);
    free(helper);
}

void bpf_helper_follow(struct bpf_helper *helper, pid_t pid)
{
    __atomic_fetch_or(&helper->program->bss->members[pid % BPF_PID_LIMIT / 64], 1ULL << pid % 64,
                      __ATOMIC_SEQ_CST);
}

int bpf_helper_fd(const struct bpf_helper *helper)
{
    return bpf_map__fd(helper->program->maps.messages);
}

// The kernel skips a program if another run of it was preempted on the same CPU. A missed unmap or
// exit costs only memory.
static uint64_t runs_skipped(const struct tracker *program)
{
    const struct bpf_program *vital[] = {program->progs.after_mmap,
                                         program->progs.after_mprotect,
                                         program->progs.after_pkey_mprotect,
                                         program->progs.after_mremap,
                                         program->progs.after_shmat,
                                         program->progs.after_any_call,
                                         program->progs.on_fork,
                                         program->progs.on_exec};
    uint64_t skipped = 0;
    for (size_t i = 0; i < COUNT_OF(vital); i++) {
        struct bpf_prog_info info = {0};
        if (bpf_program__autoload(vital[i]))
            bpf_obj_get_info_by_fd(bpf_program__fd(vital[i]), &info, &(uint32_t){sizeof info});
        skipped += info.recursion_misses;
    }
    return skipped;
}

uint64_t bpf_helper_consume(struct bpf_helper *helper)
{
    // An unfinished message hides the finished ones behind it.
    uint64_t began = monotonic_ns();
    while (ring_buffer__consume(helper->ring) >= 0 && helper->latest_time < began &&
           poll(&(struct pollfd){.fd = bpf_helper_fd(helper), .events = POLLIN}, 1, 0) == 1 &&
           monotonic_ns() - began < PATIENCE_NS)
        sched_yield();
    uint64_t before = helper->losses_seen;
    helper->losses_seen = __atomic_load_n(&helper->program->bss->messages_lost, __ATOMIC_ACQUIRE) +
                          runs_skipped(helper->program);
    return helper->losses_seen - before;
}

bool bpf_helper_snapshot(struct bpf_helper *helper, pid_t thread, bpf_receiver *receive,
                         void *context)
{
    if (!helper->can_snapshot)
        return false;
    AUTO_CLOSE int link =
        link_snapshot(helper, (union bpf_iter_link_info){.task.tid = (uint32_t)thread});
    AUTO_CLOSE int stream = link < 0 ? -1 : bpf_iter_create(link);
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    AUTO_ERROR struct error *error =
        stream < 0 ? NULL : file_read_all(stream, SNAPSHOT_LIMIT, &bytes, &size);
    if (!size)
        return false;
    struct cursor in = cursor_over(bytes, size);
    for (const struct bpf_message *message; (message = cursor_take(&in, 1, sizeof *message));) {
        if (cursor_take(&in, 1, bpf_message_size(message) - sizeof *message))
            receive(context, message);
    }
    return true;
}
