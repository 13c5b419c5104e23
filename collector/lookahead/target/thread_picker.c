#include "collector/lookahead/target/thread_picker.h"

#include "base/clock.h"
#include "base/cpu_count.h"
#include "base/file.h"
#include "base/random.h"

#include <math.h>

enum {
    YOUNG_NS = 5 * 1000 * 1000, // of CPU time
    OWED_LIMIT = 3,             // periods
    REPAYMENT = 4,              // picks over which what is owed is made up
    TICK_NS = 10 * 1000 * 1000, // at its longest
    IDLE_AFTER_PASSES = 16,
    IDLE_VISITS = 64, // in one pass
    // A pass visits this many new threads at once, plus two per CPU, and treats the rest as idle.
    // Visiting thousands would keep us from the busy threads for longer than some programs run.
    NEWCOMER_VISITS = 32,
};

struct member {
    struct task_id id;
    uint64_t born, activity;
    uint64_t active_until; // the last pass that is sure to visit it
    struct task_times times, recent;
    double cpu_share;
    uint64_t unknown_at; // the last pass that did not know of it
    uint64_t visited_at; // 0 before the first time
    double owed_ns;      // its CPU time, less what its picks stood for
    bool gone;
};

static void add_thread(struct thread_picker *picker, struct task_id id)
{
    struct u64_slot *slot = u64_map_insert(&picker->known, (uint32_t)id.thread);
    if (slot->count++)
        return;
    u64_map_insert(&picker->processes, (uint32_t)id.process)->count++;
    bool is_visited = picker->pass <= 1 || picker->newcomers++ < NEWCOMER_VISITS + 2 * picker->cpus;
    vector_push(&picker->members,
                (struct member){id, .unknown_at = picker->passed_at - picker->period_ns,
                                .active_until = is_visited ? picker->pass + 1 : 0});
}

// A sandbox becomes our main thread's child when the thread that started it ends. An orphan has
// SIGCHLD for its exit signal, whatever it had before.
static bool is_the_programs(const struct thread_picker *picker, pid_t our_child)
{
    struct task_status status;
    return !u64_map_find(&picker->known, (uint32_t)our_child) &&
           !u64_map_find(&picker->strangers, (uint32_t)our_child) &&
           task_read_status((struct task_id){our_child, our_child}, &status) && status.exit_signal;
}

static void add_children(struct thread_picker *picker, struct task_id parent, bool are_ours)
{
    AUTO_VECTOR pid_list children = {0};
    task_list_children(parent, &children);
    vector_each (child, &children) {
        if (are_ours ? is_the_programs(picker, *child) : !target_leaves_out(picker->target, *child))
            add_thread(picker, (struct task_id){*child, *child});
    }
}

static void add_siblings(struct thread_picker *picker, pid_t process)
{
    AUTO_VECTOR pid_list threads = {0};
    task_list_threads(process, &threads);
    vector_each (thread, &threads)
        add_thread(picker, (struct task_id){process, *thread});
}

static struct task_id our_main_thread(void)
{
    return (struct task_id){getpid(), getpid()};
}

void thread_picker_init(struct thread_picker *picker, const struct target *target)
{
    *picker = (struct thread_picker){
        .target = target, .seed = monotonic_ns(), .passed_at = monotonic_ns(), .fair_share = 1};
    picker->cpus = usable_cpu_count();
    AUTO_VECTOR pid_list processes = {0};
    if (target->kind == TARGET_COMMAND)
        task_list_children(our_main_thread(), &processes);
    else if (target->kind == TARGET_PROCESSES)
        target_list(target, &processes);
    vector_each (process, &processes) {
        if (target->kind == TARGET_PROCESSES)
            add_thread(picker, (struct task_id){*process, *process});
        else if (*process != target->named.items[0].pid)
            u64_map_insert(&picker->strangers, (uint32_t)*process);
    }
}

void thread_picker_deinit(struct thread_picker *picker)
{
    vector_free(&picker->members);
    u64_map_clear(&picker->known);
    u64_map_clear(&picker->processes);
    u64_map_clear(&picker->strangers);
}

// Decides whether to pick the thread. Returns the CPU time that the pick stands for, or 0.
//
// Whether it is runnable as we look is the main guide, and a pick then stands for the time since we
// last looked. But we may get to look only when a certain thread sleeps, as when we share its CPU,
// so its CPU time corrects a lasting surplus or lack.
static uint64_t draw(struct thread_picker *picker, struct member *member, bool runnable)
{
    double period =
        (double)(member->visited_at ? picker->passed_at - member->visited_at : picker->period_ns);
    member->visited_at = picker->passed_at;
    struct task_times now = task_read_times(member->id), *recent = &member->recent;
    // An exec from another thread brings that thread's counts.
    if (now.running < member->times.running || now.waiting < member->times.waiting)
        member->times = now;
    uint64_t ran = now.running - member->times.running;
    recent->running = recent->running / 4 * 3 + ran;
    recent->waiting = recent->waiting / 4 * 3 + (now.waiting - member->times.waiting);
    member->times = now;
    picker->runnable += runnable;
    // A crowd of new threads may have come since the last pass.
    double share = fmin(picker->fair_share, (double)picker->cpus / (double)(picker->runnable ?: 1));
    if (recent->running)
        share = (double)recent->running / (double)(recent->running + recent->waiting);
    member->cpu_share = share;
    if (runnable && share < 0.75)
        picker->load = LOAD_FULL;
    bool picked = runnable && random_fraction(&picker->seed) < share;

    if (!now.running)
        return picked ? (uint64_t)period : 0;
    member->owed_ns += (double)ran;
    // The time of a thread that stays on its CPU is brought up to date only at each tick.
    double slack = fmax(period, TICK_NS);
    if (!picked && !(ran && member->owed_ns >= OWED_LIMIT * slack))
        return 0;
    double stands_for = period + (member->owed_ns - period) / REPAYMENT * period / slack;
    if (stands_for < period / REPAYMENT)
        return 0;
    member->owed_ns -= stands_for;
    return (uint64_t)stands_for;
}

static void remove_member(struct thread_picker *picker, struct member *member)
{
    member->gone = true;
    u64_map_remove(&picker->known, (uint32_t)member->id.thread);
    if (--u64_map_insert(&picker->processes, (uint32_t)member->id.process)->count == 0)
        u64_map_remove(&picker->processes, (uint32_t)member->id.process);
}

// `listed` holds the processes whose threads have been listed in this pass.
static void visit(struct thread_picker *picker, size_t index, struct u64_map *listed,
                  pick_list *picks)
{
    struct member *member = &picker->members.items[index];
    struct task_id id = member->id;
    struct task_status status;
    if (!task_read_status(id, &status) || (member->born && member->born != status.born)) {
        remove_member(picker, member);
        // One thread may have taken another's place, with no change in their number.
        status.threads = id.thread == id.process ? 0 : -1;
    } else {
        if (status.state == 'R' || (member->born && status.activity != member->activity))
            member->active_until = picker->pass + IDLE_AFTER_PASSES;
        // CPU time that the thread used before it joined the target does not count.
        if (!member->born && picker->target->kind != TARGET_COMMAND) {
            struct task_times so_far = task_read_times(id);
            if (picker->pass == 1 || so_far.running > picker->passed_at - member->unknown_at)
                member->times = so_far;
        }
        member->born = status.born;
        member->activity = status.activity;
        uint64_t stands_for = draw(picker, member, status.state == 'R');
        struct pick pick = {id, stands_for, member->cpu_share, member->times.running < YOUNG_NS};
        if (pick.stands_for_ns) {
            size_t place = (size_t)(random_fraction(&picker->seed) * (double)(picks->count + 1));
            vector_insert(picks, place, pick);
        }
        if (!target_is_cpu_wide(picker->target))
            add_children(picker, id, false);
    }
    const struct u64_slot *process = u64_map_find(&picker->processes, (uint32_t)id.process);
    if (process && status.threads && status.threads != (long)process->count &&
        !u64_map_insert(listed, (uint32_t)id.process)->count++)
        add_siblings(picker, id.process);
}

// Two recorders could stop each other's tracers at once, and wait for ever.
static bool is_off_limits(pid_t pid)
{
    struct task_status status;
    AUTO_FREE char *name = file_read_text("/proc/%d/comm", pid);
    return pid == getpid() || !name || !task_read_status((struct task_id){pid, pid}, &status) ||
           status.is_kernel_thread || (status.parent == getpid() && !status.exit_signal) ||
           (status.parent != getpid() &&
            (strcmp(name, "p2b-record") == 0 || strcmp(name, "p2b-sandbox") == 0));
}

static void follow_listing(struct thread_picker *picker)
{
    AUTO_VECTOR pid_list processes = {0};
    AUTO(u64_map_clear) struct u64_map listed = {0};
    struct u64_map strangers = {0};
    target_list(picker->target, &processes);
    vector_each (pid, &processes) {
        u64_map_insert(&listed, (uint32_t)*pid);
        if (u64_map_find(&picker->processes, (uint32_t)*pid))
            continue;
        if (u64_map_find(&picker->strangers, (uint32_t)*pid) || is_off_limits(*pid))
            u64_map_insert(&strangers, (uint32_t)*pid);
        else
            add_thread(picker, (struct task_id){*pid, *pid});
    }
    u64_map_clear(&picker->strangers);
    picker->strangers = strangers;
    vector_each (member, &picker->members) {
        if (!u64_map_find(&listed, (uint32_t)member->id.process))
            remove_member(picker, member);
    }
}

// Other programs count too, as the client of a server may be among them.
static enum load load_of_machine(void)
{
    AUTO_FREE char *load = file_read_text("/proc/loadavg");
    char *at = load ? strchr(load, '/') : NULL;
    if (!at)
        return LOAD_HALF;
    *at = '\0';
    at = strrchr(load, ' ');
    long others = at ? strtol(at, NULL, 10) - 1 : 0; // that run or wait, besides us
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    if (others >= cpus)
        return LOAD_FULL;
    return 2 * others >= cpus ? LOAD_HALF : LOAD_LIGHT;
}

void thread_picker_pass(struct thread_picker *picker, pick_list *picks)
{
    uint64_t now = monotonic_ns();
    picker->period_ns = now - picker->passed_at;
    picker->passed_at = now;
    picker->pass++;
    picker->runnable = picker->newcomers = 0;
    picker->load = LOAD_LIGHT;
    if (picker->target->kind == TARGET_COMMAND)
        add_children(picker, our_main_thread(), true);
    else if (target_is_cpu_wide(picker->target))
        follow_listing(picker);
    AUTO(u64_map_clear) struct u64_map listed = {0};
    size_t idle = 0;
    // The list grows as we go.
    for (size_t i = 0; i < picker->members.count; i++) {
        if (picker->members.items[i].gone)
            continue;
        bool active = picker->pass <= picker->members.items[i].active_until;
        if (active || idle++ - picker->next_idle < IDLE_VISITS)
            visit(picker, i, &listed, picks);
    }
    picker->next_idle =
        picker->next_idle + IDLE_VISITS < idle ? picker->next_idle + IDLE_VISITS : 0;
    if (picker->load != LOAD_FULL)
        picker->load = picker->runnable >= picker->cpus ? LOAD_FULL : load_of_machine();
    picker->fair_share = fmin((double)picker->cpus / (double)(picker->runnable ?: 1), 1);

    size_t kept = 0;
    vector_each (member, &picker->members) {
        if (!member->gone)
            picker->members.items[kept++] = *member;
    }
    picker->members.count = kept;
}
