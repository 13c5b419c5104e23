// Reports the executable mappings of the target's processes as they change. It only reads.
#include "bpf/program/areas.h"
#include "bpf/program/calls.h"
#include "bpf/program/members.h"

#include <linux/errno.h>
#include <linux/mman.h>
#include <linux/personality.h>

// The kernel lets only programs that declare such a licence read its memory.
char licence[] SEC("license") = "Dual BSD/GPL";

enum {
    // Mappings in one call, and tries while another thread has them locked: some 50 microseconds.
    SCAN_STEP_LIMIT = 2048,
};

const volatile __u64 page_size;
__u64 messages_lost;
bool has_run[BPF_HOOK_COUNT];

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4 << 20);
} messages SEC(".maps");

static void send(struct bpf_message *message, __u64 size)
{
    message->time = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&messages, message, size, 0))
        __sync_fetch_and_add(&messages_lost, 1);
}

static __always_inline void send_range(enum bpf_message_kind kind, __u32 pid, __u64 start,
                                       __u64 size)
{
    struct bpf_message message = {.kind = kind, .pid = pid, .start = start, .size = size};
    send(&message, sizeof message);
}

__noinline int send_area(const struct area *area, __u32 owner, __u32 pid)
{
    struct draft *draft = bpf_map_lookup_elem(&drafts, &owner);
    if (!area || !draft)
        return 0;
    __u64 size = describe(draft, (struct task_struct *)bpf_get_current_task(), area);
    draft->message.pid = pid;
    send(&draft->message, size);
    return 0;
}

static long copy_area(struct task_struct *task, struct vm_area_struct *area, struct area *copy)
{
    (void)task;
    *copy = area_of(area);
    return 0;
}

struct scan {
    __u64 at, end;
    __u64 text_bytes; // found so far, of the kind that the kernel keeps a total of
    __u32 owner, pid;
};

static long scan_next(__u32 index, struct scan *scan)
{
    (void)index;
    struct area area = {0};
    long error = bpf_find_vma(bpf_get_current_task_btf(), scan->at, copy_area, &area, 0);
    if (error == -EBUSY)
        return 0;
    if (area.flags & VM_EXEC)
        send_area(&area, scan->owner, scan->pid);
    if ((area.flags & (VM_EXEC | VM_WRITE)) == VM_EXEC)
        scan->text_bytes += area.end - area.start;
    scan->at = error ? scan->end : area.end;
    return scan->at >= scan->end;
}

// Sends the executable mappings from `start` up to the first hole. False if it had to give up.
static __always_inline bool scan_range(struct scan *scan, __u64 start, __u64 size)
{
    scan->at = start;
    scan->end = start + size;
    bpf_loop(SCAN_STEP_LIMIT, scan_next, scan, 0);
    return scan->at >= scan->end;
}

static __always_inline bool allows_execution(__u64 protection)
{
    struct task_struct *task = bpf_get_current_task_btf();
    return protection & (task->personality & READ_IMPLIES_EXEC ? PROT_EXEC | PROT_READ : PROT_EXEC);
}

// The arguments are the task's registers and the call's result.
static __always_inline int after_call(const __u64 *arguments, enum bpf_hook hook)
{
    struct call call;
    enum call_kind kind = read_call((void *)arguments[0], &call);
    if (kind == CALL_OTHER || kind == CALL_UNMAP ||
        ((kind == CALL_MAP || kind == CALL_PROTECT) && !allows_execution(call.arguments[2])))
        return 0;
    // An mprotect that fails may have done a part of its work.
    __u64 start = kind == CALL_PROTECT ? call.arguments[0] : arguments[1];
    __u64 size = kind == CALL_ATTACH  ? 1
                 : kind == CALL_REMAP ? call.arguments[2]
                                      : call.arguments[1];
    struct scan scan = {.owner = hook, .pid = current_member()};
    if (!scan.pid || (__s64)start < 0 || !size || scan_range(&scan, start, size))
        return 0;
    // Code is moved to a chosen place, while realloc calls mremap all the time.
    bool is_data = kind == CALL_REMAP && !(call.arguments[3] & MREMAP_FIXED);
    if (!is_data || start != call.arguments[0])
        send_range(is_data ? BPF_MESSAGE_UNMAP : BPF_MESSAGE_UNSURE, scan.pid, scan.at,
                   scan.end - scan.at);
    return 0;
}

// An munmap is reported at its start, since by its end another thread may have mapped something
// there. Data within one mapping is left out.
static __always_inline int before_call(const __u64 *arguments)
{
    struct call call;
    __u32 pid = read_call((void *)arguments[0], &call) == CALL_UNMAP ? current_member() : 0;
    if (!pid)
        return 0;
    __u64 start = call.arguments[0], size = call.arguments[1];
    struct area area = {0};
    bpf_find_vma(bpf_get_current_task_btf(), start, copy_area, &area, 0);
    if (area.flags & VM_EXEC || start + size > area.end)
        send_range(BPF_MESSAGE_UNMAP, pid, start, size);
    return 0;
}

// It writes once, so that CPUs do not fight over the cache line.
static __always_inline void note_run(enum bpf_hook hook)
{
    if (!has_run[hook])
        has_run[hook] = true;
}

// A program is tied to one function as it is loaded. The loader names those, or else leaves these
// programs out for the two on tracepoints.
#define AFTER_FUNCTION(name, hook)                                                                 \
    SEC("fexit") int name(const __u64 *arguments)                                                  \
    {                                                                                              \
        note_run(hook);                                                                            \
        return after_call(arguments, hook);                                                        \
    }

AFTER_FUNCTION(after_mmap, BPF_AFTER_MMAP)
AFTER_FUNCTION(after_mprotect, BPF_AFTER_MPROTECT)
AFTER_FUNCTION(after_pkey_mprotect, BPF_AFTER_PKEY_MPROTECT)
AFTER_FUNCTION(after_mremap, BPF_AFTER_MREMAP)
AFTER_FUNCTION(after_shmat, BPF_AFTER_SHMAT)

SEC("fentry")
int before_munmap(const __u64 *arguments)
{
    note_run(BPF_BEFORE_MUNMAP);
    return before_call(arguments);
}

SEC("tp_btf/sys_enter")
int before_any_call(const __u64 *arguments)
{
    return before_call(arguments);
}

SEC("tp_btf/sys_exit")
int after_any_call(const __u64 *arguments)
{
    return after_call(arguments, BPF_AFTER_ANY_CALL);
}

// Mappings can be looked up but not listed from here. The program's first and last code, its loader
// and the vDSO are nearly always all, and the kernel's total shows when they are not.
SEC("tp_btf/sched_process_exec")
int on_exec(void)
{
    struct scan scan = {.owner = BPF_ON_EXEC, .pid = current_member()};
    if (!scan.pid)
        return 0;
    send_range(BPF_MESSAGE_EXEC, scan.pid, 0, 0);
    struct task_struct *task = bpf_get_current_task_btf();
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    __u64 first = BPF_CORE_READ(memory, start_code), last = BPF_CORE_READ(memory, end_code) - 1;
    __u64 entry = next_instruction((void *)bpf_task_pt_regs(task));
    scan_range(&scan, first, 1);
    if (last >= scan.at)
        scan_range(&scan, last, 1);
    if (entry < first || entry > last)
        scan_range(&scan, entry, 1);
    scan_range(&scan, (__u64)BPF_CORE_READ(memory, context.vdso), 1);
    if (scan.text_bytes != BPF_CORE_READ(memory, exec_vm) * page_size)
        send_range(BPF_MESSAGE_UNSURE, scan.pid, 0, 0);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    if (BPF_CORE_READ(child, group_leader) != child)
        return 0;
    struct bpf_message message = {
        .kind = BPF_MESSAGE_FORK, .pid = pid_of(child), .parent = current_member()};
    set_member(message.pid, message.parent);
    if (message.parent)
        send(&message, sizeof message);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_end(const __u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    if (BPF_CORE_READ(task, signal, live.counter))
        return 0;
    struct bpf_message message = {.kind = BPF_MESSAGE_EXIT, .pid = current_member()};
    if (!message.pid)
        return 0;
    set_member(message.pid, false);
    send(&message, sizeof message);
    return 0;
}

SEC("iter/task_vma")
int snapshot(struct bpf_iter__task_vma *context)
{
    __u32 owner = BPF_SNAPSHOT;
    struct draft *draft = bpf_map_lookup_elem(&drafts, &owner);
    struct task_struct *task = context->task;
    struct vm_area_struct *locked = context->vma;
    if (!draft || !task || !locked)
        return 0;
    struct area area = area_of(locked);
    if (area.flags & VM_EXEC)
        bpf_seq_write(context->meta->seq, draft, (__u32)describe(draft, task, &area));
    return 0;
}
