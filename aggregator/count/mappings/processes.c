#include "aggregator/count/mappings/processes.h"

#include "aggregator/count/mappings/moved_text.h"
#include "base/clock.h"

enum {
    // After a failed search, wait this many times its duration: a JIT maps new code all the time.
    SEARCH_PAUSE = 200,
};

static struct process *process_of(struct processes *processes, pid_t pid)
{
    struct u64_slot *slot = u64_map_insert(&processes->by_pid, (uint32_t)pid);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct process));
    return slot->pointer;
}

static struct process *find_process(const struct processes *processes, pid_t pid)
{
    return u64_map_pointer(&processes->by_pid, (uint32_t)pid);
}

static void process_destroy(struct process *process)
{
    if (process)
        vector_free(&process->space);
    free(process);
}

static void forget_process(struct processes *processes, pid_t pid)
{
    process_destroy(find_process(processes, pid));
    u64_map_remove(&processes->by_pid, (uint32_t)pid);
}

static void forget_all(struct processes *processes)
{
    u64_map_each (slot, &processes->by_pid)
        process_destroy(slot->pointer);
    u64_map_clear(&processes->by_pid);
}

static struct process *start_process(struct processes *processes, pid_t pid)
{
    struct process *process = process_of(processes, pid);
    process->space.count = 0;
    process->threads = 1;
    process->next_search_at = 0;
    return process;
}

static struct viewpoint viewpoint_of(const struct processes *processes, pid_t pid)
{
    struct viewpoint view = {.pid = pid};
    const struct process *process = find_process(processes, pid);
    for (size_t i = 0; process && i < COUNT_OF(view.ancestors); i++) {
        view.ancestors[i] = process->parent;
        process = find_process(processes, process->parent);
    }
    return view;
}

// Looks for moved text, except during the pause after a failed search of this process.
static void search_for_text(struct processes *processes, pid_t pid, struct process *process,
                            struct mapping *mapping)
{
    if (!mapping || !mapping->unsearched || monotonic_ns() < process->next_search_at)
        return;
    mapping->unsearched = false;
    struct viewpoint view = viewpoint_of(processes, pid);
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!moved_text_recover(&processes->files, &view, *mapping, &process->space))
        process->next_search_at =
            monotonic_ns() + SEARCH_PAUSE * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
}

static void on_fork(struct processes *processes, pid_t pid, pid_t parent_pid)
{
    struct process *parent = find_process(processes, parent_pid);
    if (pid == parent_pid) {
        if (parent && parent->threads)
            parent->threads++;
        return;
    }
    struct process *child = start_process(processes, pid);
    child->parent = parent_pid;
    if (!parent)
        return;
    // Search the parent once for all its children, which may exit before we read their samples.
    for (size_t i = 0; i < parent->space.count; i++)
        search_for_text(processes, parent_pid, parent, &parent->space.items[i]);
    vector_each (mapping, &parent->space)
        vector_push(&child->space, *mapping);
}

static void on_exit_of_thread(struct processes *processes, pid_t pid)
{
    struct process *process = find_process(processes, pid);
    if (process && process->threads && --process->threads == 0)
        forget_process(processes, pid);
}

static void on_map(struct processes *processes, pid_t pid, const struct map_event *map)
{
    if (map->parent)
        process_of(processes, pid)->parent = map->parent;
    struct viewpoint view = viewpoint_of(processes, pid);
    struct mapping mapping = mapped_files_resolve(&processes->files, &view, map);
    address_space *space = &process_of(processes, pid)->space;
    mapping.unsearched = processes->files.live && mapping.fate == FATE_OUTSIDE_FILES;
    bool covers_text = mapping.unsearched && address_space_has_text_in(space, &mapping);
    address_space_map(space, mapping);
    // Search at once: a short-lived process may exit before we read its samples.
    if (covers_text)
        moved_text_recover(&processes->files, &view, mapping, space);
}

void processes_update(struct processes *processes, const struct event *event)
{
    struct process *process;
    switch (event->kind) {
    case EVENT_MAP:
        on_map(processes, event->pid, &event->map);
        break;
    case EVENT_UNMAP:
        if ((process = find_process(processes, event->pid)))
            address_space_unmap(&process->space, event->map.start, event->map.size);
        break;
    case EVENT_FORK:
        on_fork(processes, event->pid, event->parent);
        break;
    case EVENT_EXEC:
        start_process(processes, event->pid);
        break;
    case EVENT_EXIT:
        on_exit_of_thread(processes, event->pid);
        break;
    case EVENT_FORGET:
        forget_process(processes, event->pid);
        break;
    case EVENT_MAPPINGS_LOST:
        forget_all(processes);
        break;
    case EVENT_SAMPLE:
    case EVENT_UNSURE:
    case EVENT_COUNTER:
        break;
    }
}

const address_space *processes_space_of(struct processes *processes, pid_t pid)
{
    static const address_space no_space;
    const struct process *process = find_process(processes, pid);
    return process ? &process->space : &no_space;
}

void processes_search_for_text(struct processes *processes, pid_t pid, run_addr ip)
{
    struct process *process = find_process(processes, pid);
    search_for_text(processes, pid, process, address_space_find(&process->space, ip));
}

void processes_list_binaries(const struct processes *processes, struct u64_map *binaries)
{
    u64_map_each (slot, &processes->by_pid) {
        const struct process *process = slot->pointer;
        vector_each (mapping, &process->space)
            u64_map_insert(binaries, (uintptr_t)mapping->binary);
    }
}

size_t processes_bytes(const struct processes *processes)
{
    size_t bytes = processes->by_pid.capacity * sizeof(struct u64_slot);
    u64_map_each (slot, &processes->by_pid) {
        const struct process *process = slot->pointer;
        bytes += sizeof *process + process->space.capacity * sizeof(struct mapping);
    }
    return bytes;
}

void processes_deinit(struct processes *processes)
{
    forget_all(processes);
    mapped_files_deinit(&processes->files);
}
