#include "collector/perf/tracking/recovery.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>

enum {
    WARY_INTERVAL_MS = 10,
};

static bool is_known(const struct recovery *recovery, pid_t pid)
{
    return u64_map_find(&recovery->known, (uint32_t)pid);
}

static void mark_known(struct recovery *recovery, pid_t pid)
{
    u64_map_insert(&recovery->known, (uint32_t)pid)->count = 0;
}

static void read_process(struct recovery *recovery, pid_t pid)
{
    struct task_id task = task_alive_in(pid);
    struct maps_reading reading = {.pid = pid, .time = monotonic_ns()};
    if (!recovery->feed || !bpf_feed_snapshot(recovery->feed, task, &reading.maps))
        proc_maps_read(&reading.maps, task);
    vector_push(&recovery->readings, reading);
}

static void apply_readings(struct recovery *recovery, uint64_t until)
{
    while (recovery->readings_applied < recovery->readings.count &&
           recovery->readings.items[recovery->readings_applied].time <= until) {
        const struct maps_reading *reading =
            &recovery->readings.items[recovery->readings_applied++];
        // An empty reading means that the process has gone, or that we may not read it.
        if (reading->maps.mappings.count || !is_known(recovery, reading->pid))
            proc_maps_announce(&reading->maps, reading->pid, recovery->next);
        mark_known(recovery, reading->pid);
    }
}

static void drop_readings(struct recovery *recovery)
{
    vector_each (reading, &recovery->readings)
        proc_maps_deinit(&reading->maps);
    vector_free(&recovery->readings);
    recovery->readings_applied = 0;
}

static void want(struct recovery *recovery, pid_t pid)
{
    if (pid > 0 && !is_known(recovery, pid))
        u64_map_insert(&recovery->wanted, (uint32_t)pid);
}

// Returns whether to pass the event on.
static bool track(struct recovery *recovery, const struct event *event)
{
    bool new_process = event->kind == EVENT_FORK && event->pid != event->parent;
    if (event->kind == EVENT_UNSURE) {
        u64_map_insert(&recovery->wanted, (uint32_t)event->pid)->count = true;
    } else if (event->kind == EVENT_SAMPLE) {
        want(recovery, event->pid);
    } else if (event->kind == EVENT_EXEC || (new_process && is_known(recovery, event->parent))) {
        if (event->pid > 0)
            mark_known(recovery, event->pid);
    } else if (new_process || event->kind == EVENT_FORGET) {
        u64_map_remove(&recovery->known, (uint32_t)event->pid);
        // A server that only forks gets no samples, and its workers may be too short to read.
        if (new_process)
            want(recovery, event->parent);
    }
    return event->kind != EVENT_MAP || is_known(recovery, event->pid);
}

static void receive(void *context, const struct event *event)
{
    struct recovery *recovery = context;
    if (event->kind == EVENT_MAPPINGS_LOST) {
        event_emit_counter(recovery->next, COUNTER_MAPPING_GAPS, !recovery->blind_drains);
        recovery->doubts = true;
        recovery->doubted_at = monotonic_ns();
        // This drain, and the next, which holds what was written while the ring was still full.
        recovery->blind_drains = 2;
        recovery_deinit(recovery);
    }
    apply_readings(recovery, event->time);
    if (recovery->blind_drains ? event->kind != EVENT_MAP
                               : !recovery->doubts || track(recovery, event))
        event_emit(recovery->next, event);
}

struct event_sink recovery_begin_drain(struct recovery *recovery, const struct event_sink *next)
{
    recovery->next = next;
    return (struct event_sink){receive, recovery};
}

// Forgets processes that exited or left the cgroup without a record. A process that is missing from
// two sweeps in a row has no records left in the rings.
static void sweep(struct recovery *recovery)
{
    bool listed = recovery->target && target_is_by_cgroup(recovery->target);
    AUTO_VECTOR pid_list pids = {0};
    AUTO(u64_map_clear) struct u64_map members = {0};
    if (listed)
        target_list(recovery->target, &pids);
    vector_each (pid, &pids)
        u64_map_insert(&members, (uint32_t)*pid);

    pids.count = 0;
    u64_map_each (slot, &recovery->known) {
        pid_t pid = (pid_t)slot->key;
        bool gone =
            listed ? !u64_map_find(&members, slot->key) : kill(pid, 0) < 0 && errno == ESRCH;
        slot->count = gone ? slot->count + 1 : 0;
        if (slot->count > 1)
            vector_push(&pids, pid);
    }
    vector_each (pid, &pids) {
        u64_map_remove(&recovery->known, (uint32_t)*pid);
        event_emit(recovery->next, &(struct event){.kind = EVENT_FORGET, .pid = *pid});
    }
    recovery->swept_at = monotonic_ns();
}

void recovery_end_drain(struct recovery *recovery)
{
    recovery->blind_drains -= recovery->blind_drains > 0;
    apply_readings(recovery, UINT64_MAX);
    drop_readings(recovery);
    u64_map_each (slot, &recovery->wanted) {
        if (slot->count || !is_known(recovery, (pid_t)slot->key))
            read_process(recovery, (pid_t)slot->key);
    }
    u64_map_clear(&recovery->wanted);
    if (recovery->doubts && monotonic_ns() - recovery->swept_at > NS_PER_SECOND)
        sweep(recovery);
}

void recovery_read_target(struct recovery *recovery)
{
    recovery->doubts = true;
    AUTO_VECTOR pid_list processes = {0};
    target_list(recovery->target, &processes);
    vector_each (pid, &processes)
        read_process(recovery, *pid);
}

int recovery_patience_ms(const struct recovery *recovery, int timeout_ms)
{
    if (recovery->blind_drains || recovery->readings.count)
        return 0;
    bool wary = recovery->doubted_at && monotonic_ns() - recovery->doubted_at < NS_PER_SECOND;
    return wary && timeout_ms > WARY_INTERVAL_MS ? WARY_INTERVAL_MS : timeout_ms;
}

void recovery_deinit(struct recovery *recovery)
{
    u64_map_clear(&recovery->known);
    u64_map_clear(&recovery->wanted);
    drop_readings(recovery);
}
