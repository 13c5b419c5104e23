#include "collector/process/target.h"

#include "base/file.h"
#include "collector/process/cgroup.h"

void target_init_command(struct target *target, pid_t pid)
{
    target->description = xstrdup("command");
    vector_push(&target->named, (struct named_process){pid, 0});
}

static struct error *check_proc(void)
{
    // Our pid in each namespace, from that of /proc down to our own.
    AUTO_FREE char *status = file_read_text("/proc/self/status");
    char *pids = status ? strstr(status, "\nNSpid:") : NULL;
    if (pids && strtol(pids + strlen("\nNSpid:"), &pids, 10) == getpid() && *pids == '\n')
        return NULL;
    if (status && !pids && file_read_number(0, "/proc/self/stat") == getpid())
        return NULL;
    return error_new("/proc is missing or belongs to another pid namespace; mount one for ours "
                     "(mount -t proc proc /proc)");
}

static bool is_running(struct named_process process)
{
    struct task_status status;
    return task_read_status((struct task_id){process.pid, process.pid}, &status) &&
           status.born == process.born && (!task_has_ended(&status) || status.threads > 1);
}

static struct error *find_process(pid_t thread, struct named_process *process)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/status", thread);
    const char *field = text ? strstr(text, "\nTgid:") : NULL;
    pid_t pid = field ? (pid_t)strtol(field + strlen("\nTgid:"), NULL, 10) : 0;
    struct task_status status;
    if (!task_read_status((struct task_id){pid, pid}, &status))
        return error_new("there is no process %d; give the pid that ps shows here", thread);
    *process = (struct named_process){pid, status.born};
    if (!is_running(*process))
        return error_new("process %d has exited", thread);
    return pid == getpid() ? error_new("process %d is this recorder", thread) : NULL;
}

static void list_children(pid_t process, pid_list *children)
{
    AUTO_VECTOR pid_list threads = {0};
    task_list_threads(process, &threads);
    vector_each (thread, &threads)
        task_list_children((struct task_id){process, *thread}, children);
}

struct error *target_init_processes(struct target *target, const pid_list *pids, bool with_children)
{
    target->kind = TARGET_PROCESSES;
    TRY(check_proc());
    AUTO(u64_map_clear) struct u64_map seen = {0};
    AUTO_VECTOR pid_list children = {0};
    vector_each (pid, pids) {
        struct named_process process = {0};
        TRY(find_process(*pid, &process));
        if (u64_map_insert(&seen, (uint32_t)process.pid)->count++)
            continue;
        vector_push(&target->named, process);
        AUTO_FREE char *earlier = target->description;
        target->description =
            earlier ? xasprintf("%s,%d", earlier, process.pid) : xasprintf("pid %d", process.pid);
        if (!with_children)
            list_children(process.pid, &children);
    }
    vector_each (child, &children) {
        struct task_status status;
        if (!u64_map_find(&seen, (uint32_t)*child) && *child != getpid() &&
            task_read_status((struct task_id){*child, *child}, &status))
            u64_map_insert(&target->left_out, (uint32_t)*child)->count = status.born;
    }
    return NULL;
}

struct error *target_init_cgroup(struct target *target, const char *path)
{
    *target = (struct target){TARGET_CGROUP, xasprintf("cgroup %s", path), .cgroup = -1};
    TRY(check_proc());
    TRY(cgroup_open(path, &target->cgroup));
    target->was_populated = cgroup_is_populated(target->cgroup);
    return NULL;
}

void target_init_cgroups(struct target *target, const string_list *paths)
{
    *target =
        (struct target){.kind = TARGET_CGROUPS, .description = xstrdup("the selected cgroups")};
    vector_each (path, paths) {
        int directory;
        AUTO_ERROR struct error *error = cgroup_open(*path, &directory);
        if (!error)
            vector_push(&target->cgroups, directory);
    }
}

struct error *target_init_machine(struct target *target)
{
    *target = (struct target){.kind = TARGET_MACHINE, .description = xstrdup("all processes")};
    return check_proc();
}

void target_deinit(struct target *target)
{
    if (target->kind == TARGET_CGROUP)
        cleanup_close(&target->cgroup);
    vector_each (directory, &target->cgroups)
        close(*directory);
    vector_free(&target->cgroups);
    free(target->description);
    vector_free(&target->named);
    u64_map_clear(&target->left_out);
}

bool target_leaves_out(const struct target *target, pid_t child)
{
    const struct u64_slot *slot = u64_map_find(&target->left_out, (uint32_t)child);
    struct task_status status;
    return child == getpid() ||
           (slot && (!task_read_status((struct task_id){child, child}, &status) ||
                     status.born == slot->count));
}

static void list_family(const struct target *target, pid_list *processes)
{
    AUTO(u64_map_clear) struct u64_map seen = {0};
    size_t next = processes->count;
    vector_each (process, &target->named) {
        u64_map_insert(&seen, (uint32_t)process->pid)->count++;
        if (target->kind == TARGET_COMMAND || is_running(*process))
            vector_push(processes, process->pid);
    }
    for (; next < processes->count; next++) {
        AUTO_VECTOR pid_list children = {0};
        list_children(processes->items[next], &children);
        vector_each (child, &children) {
            if (!target_leaves_out(target, *child) &&
                !u64_map_insert(&seen, (uint32_t)*child)->count++)
                vector_push(processes, *child);
        }
    }
}

void target_list(const struct target *target, pid_list *processes)
{
    if (target->kind == TARGET_MACHINE)
        task_list_processes(processes);
    else if (target->kind == TARGET_CGROUP)
        cgroup_list(target->cgroup, processes);
    else
        list_family(target, processes);
    vector_each (directory, &target->cgroups)
        cgroup_list(*directory, processes);
}

void target_list_threads(const struct target *target, pid_list *threads)
{
    AUTO_VECTOR pid_list processes = {0};
    target_list(target, &processes);
    vector_each (process, &processes)
        task_list_threads(*process, threads);
}

bool target_has_ended(struct target *target)
{
    if (target->kind == TARGET_CGROUP) {
        bool populated = cgroup_is_populated(target->cgroup);
        target->was_populated |= populated;
        bool was_removed = !populated && faccessat(target->cgroup, "cgroup.procs", F_OK, 0) < 0;
        return was_removed || (!populated && target->was_populated);
    }
    vector_each (directory, &target->cgroups) {
        if (cgroup_is_populated(*directory))
            return false;
    }
    vector_each (process, &target->named) {
        if (is_running(*process))
            return false;
    }
    return target->kind != TARGET_MACHINE;
}
