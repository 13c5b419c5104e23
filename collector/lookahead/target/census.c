#include "collector/lookahead/target/census.h"

enum {
    IDLE_AFTER_PASSES = 16,
    IDLE_VISITS = 64, // in one pass
};

struct member {
    struct task_id id;
    uint64_t born, activity;
    uint64_t active_pass;
    struct task_times times, recent;
    bool gone;
};

static void add_thread(struct census *census, struct task_id id)
{
    struct u64_slot *slot = u64_map_insert(&census->known, (uint32_t)id.thread);
    if (slot->count++)
        return;
    u64_map_insert(&census->processes, (uint32_t)id.process)->count++;
    vector_push(&census->members, (struct member){id, .active_pass = census->pass});
}

// A sandbox becomes our main thread's child when the thread that started it ends. An orphan has
// SIGCHLD for its exit signal, whatever it had before.
static bool is_the_programs(const struct census *census, pid_t our_child)
{
    struct task_status status;
    return !u64_map_find(&census->known, (uint32_t)our_child) &&
           !u64_map_find(&census->strangers, (uint32_t)our_child) &&
           task_read_status((struct task_id){our_child, our_child}, &status) && status.exit_signal;
}

static void add_children(struct census *census, struct task_id parent, bool are_ours)
{
    AUTO_VECTOR pid_list children = {0};
    task_list_children(parent, &children);
    vector_each (child, &children) {
        if (!are_ours || is_the_programs(census, *child))
            add_thread(census, (struct task_id){*child, *child});
    }
}

static void add_siblings(struct census *census, pid_t process)
{
    AUTO_VECTOR pid_list threads = {0};
    task_list_threads(process, &threads);
    vector_each (thread, &threads)
        add_thread(census, (struct task_id){process, *thread});
}

static struct task_id our_main_thread(void)
{
    return (struct task_id){getpid(), getpid()};
}

void census_init(struct census *census, pid_t program)
{
    *census = (struct census){0};
    AUTO_VECTOR pid_list children = {0};
    task_list_children(our_main_thread(), &children);
    vector_each (child, &children) {
        if (*child != program)
            u64_map_insert(&census->strangers, (uint32_t)*child);
    }
}

void census_deinit(struct census *census)
{
    vector_free(&census->members);
    u64_map_clear(&census->known);
    u64_map_clear(&census->processes);
    u64_map_clear(&census->strangers);
}

static double cpu_share(struct member *member)
{
    struct task_times now = task_read_times(member->id), *recent = &member->recent;
    // An exec from another thread brings that thread's counts.
    if (now.running < member->times.running || now.waiting < member->times.waiting)
        member->times = now;
    recent->running = recent->running / 4 * 3 + (now.running - member->times.running);
    recent->waiting = recent->waiting / 4 * 3 + (now.waiting - member->times.waiting);
    member->times = now;
    if (!recent->running)
        return -1;
    return (double)recent->running / (double)(recent->running + recent->waiting);
}

static void remove_member(struct census *census, struct member *member)
{
    member->gone = true;
    u64_map_remove(&census->known, (uint32_t)member->id.thread);
    if (--u64_map_insert(&census->processes, (uint32_t)member->id.process)->count == 0)
        u64_map_remove(&census->processes, (uint32_t)member->id.process);
}

// `listed` holds the processes whose threads have been listed in this pass.
static void visit(struct census *census, size_t index, struct u64_map *listed,
                  running_list *running)
{
    struct member *member = &census->members.items[index];
    struct task_id id = member->id;
    struct task_status status;
    if (!task_read_status(id, &status) || (member->born && member->born != status.born)) {
        remove_member(census, member);
        // One thread may have taken another's place, with no change in their number.
        status.threads = id.thread == id.process ? 0 : -1;
    } else {
        if (status.state == 'R' || status.activity != member->activity)
            member->active_pass = census->pass;
        member->born = status.born;
        member->activity = status.activity;
        if (status.state == 'R')
            vector_push(running, (struct running_thread){id, cpu_share(member)});
        add_children(census, id, false);
    }
    const struct u64_slot *process = u64_map_find(&census->processes, (uint32_t)id.process);
    if (process && status.threads && status.threads != (long)process->count &&
        !u64_map_insert(listed, (uint32_t)id.process)->count++)
        add_siblings(census, id.process);
}

void census_pass(struct census *census, running_list *running)
{
    census->pass++;
    add_children(census, our_main_thread(), true);
    AUTO(u64_map_clear) struct u64_map listed = {0};
    size_t idle = 0;
    // The list grows as we go.
    for (size_t i = 0; i < census->members.count; i++) {
        bool active = census->pass - census->members.items[i].active_pass <= IDLE_AFTER_PASSES;
        if (active || idle++ - census->next_idle < IDLE_VISITS)
            visit(census, i, &listed, running);
    }
    census->next_idle =
        census->next_idle + IDLE_VISITS < idle ? census->next_idle + IDLE_VISITS : 0;

    size_t kept = 0;
    vector_each (member, &census->members) {
        if (!member->gone)
            census->members.items[kept++] = *member;
    }
    census->members.count = kept;
}
