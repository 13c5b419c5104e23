#include "collector/perf/recovery.h"

#include "collector/proc_maps.h"

static bool is_known(const struct recovery *recovery, pid_t pid)
{
    return u64_map_find(&recovery->known, (uint32_t)pid);
}

static void track(struct recovery *recovery, const struct event *event)
{
    uint32_t pid = (uint32_t)event->pid;
    bool new_process = event->kind == EVENT_FORK && event->pid != event->parent;
    if (event->kind == EVENT_EXEC || (new_process && is_known(recovery, event->parent)))
        u64_map_insert(&recovery->known, pid);
    else if (new_process)
        u64_map_remove(&recovery->known, pid);
    else if (event->kind == EVENT_SAMPLE && !is_known(recovery, event->pid))
        u64_map_insert(&recovery->wanted, pid);
}

static void receive(void *context, const struct event *event)
{
    struct recovery *recovery = context;
    if (event->kind == EVENT_MAPPINGS_LOST) {
        event_emit_counter(recovery->next, COUNTER_MAPPING_GAPS, !recovery->blind_drains);
        recovery->had_loss = true;
        // This drain, and the next, which holds what was written while the ring was still full.
        recovery->blind_drains = 2;
        recovery_deinit(recovery);
    }
    if (recovery->blind_drains && event->kind == EVENT_MAP)
        return;
    if (recovery->had_loss && !recovery->blind_drains)
        track(recovery, event);
    event_emit(recovery->next, event);
}

struct event_sink recovery_begin_drain(struct recovery *recovery, const struct event_sink *next)
{
    recovery->next = next;
    return (struct event_sink){receive, recovery};
}

void recovery_end_drain(struct recovery *recovery)
{
    recovery->blind_drains -= recovery->blind_drains > 0;
    u64_map_each (slot, &recovery->wanted) {
        if (!is_known(recovery, (pid_t)slot->key))
            proc_maps_announce((pid_t)slot->key, recovery->next);
        u64_map_insert(&recovery->known, slot->key);
    }
    u64_map_clear(&recovery->wanted);
}

void recovery_deinit(struct recovery *recovery)
{
    u64_map_clear(&recovery->known);
    u64_map_clear(&recovery->wanted);
}
