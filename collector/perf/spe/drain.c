#include "collector/perf/spe/drain.h"

#include "base/clock.h"

#include <sys/param.h>

// For restarts that only keep the counts fresh. A restart's cost grows with threads times CPUs, so
// the interval grows with the cost of the last one.
#define SHORTEST_RESTART_INTERVAL_NS NS_PER_SECOND
#define INTERVAL_PER_COST 1000

struct spe_sample {
    uint64_t time;
    pid_t process;
    struct spe_record record;
};

// One thread's time on a CPU, which starts at the end of the previous turn.
struct turn {
    uint64_t end;
    pid_t process, thread;
};

typedef VECTOR(struct turn) turn_list;

static turn_list *turns_on(struct spe_drain *drain, int cpu)
{
    struct u64_slot *slot = u64_map_insert(&drain->turns, (uint32_t)cpu);
    return slot->pointer = slot->pointer ?: xcalloc(1, sizeof(turn_list));
}

static void end_turn(turn_list *turns, struct turn turn)
{
    turns->count -= turns->count && turns->items[turns->count - 1].thread == turn.thread;
    vector_push(turns, turn);
}

// Near a switch the timestamp is ambiguous, and the context packet decides. That packet holds the
// tid outside any pid namespace, so it is used only if it matches a neighbouring turn.
static const struct turn *turn_of(const turn_list *turns, const struct spe_sample *sample)
{
    size_t index = vector_upper_bound(turns, end, sample->time);
    index -= index == turns->count;
    for (size_t i = index ? index - 1 : 0;
         sample->record.thread && i <= index + 1 && i < turns->count; i++) {
        if (turns->items[i].thread == sample->record.thread)
            return &turns->items[i];
    }
    return &turns->items[index];
}

static uint64_t time_of(uint64_t ticks, struct counter_reading now)
{
    __int128 since = (__int128)(int64_t)(ticks - now.ticks) * (__int128)NS_PER_SECOND;
    return now.time + (uint64_t)(since / (now.ticks_per_second ?: 1));
}

static void read_records(struct spe_drain *drain, struct ring_member *member,
                         const struct perf_event_header *announcement, struct counter_reading now)
{
    struct cursor in = record_body(announcement);
    uint64_t position = cursor_u64(&in), size = cursor_u64(&in), flags = cursor_u64(&in);
    event_emit_counter(drain->next, COUNTER_SPE_TRUNCATED, (flags & PERF_AUX_FLAG_TRUNCATED) != 0);
    event_emit_counter(drain->next, COUNTER_SPE_COLLISIONS, (flags & PERF_AUX_FLAG_COLLISION) != 0);
    if (flags & PERF_AUX_FLAG_TRUNCATED)
        u64_map_insert(&drain->stalled, (uint32_t)member->cpu);
    if (in.failed || size > member->ring.aux_size) {
        event_emit_counter(drain->next, COUNTER_MALFORMED, 1);
        return;
    }
    vector_reserve(&drain->bytes, size + 1);
    ring_take_aux(&member->ring, position, size, drain->bytes.items);
    const turn_list *turns = turns_on(drain, member->cpu);
    uint64_t latest = turns->items[turns->count - 1].end;
    struct spe_stream stream = {cursor_over(drain->bytes.items, size), position + size};
    for (struct spe_sample sample; spe_next_record(&stream, &sample.record, drain->next);) {
        sample.time = sample.record.ticks ? time_of(sample.record.ticks, now) : latest;
        sample.time = MIN(sample.time, latest);
        const struct turn *turn = turn_of(turns, &sample);
        // After a loss, switches may be missing.
        if (turn->process < 0 ||
            (!sample.record.ticks && turns->count > 1 && turn->thread != sample.record.thread)) {
            event_emit_counter(drain->next, COUNTER_SPE_NO_PROCESS, 1);
            continue;
        }
        sample.process = turn->process;
        sample.record.thread = turn->thread;
        vector_push(&drain->waiting, sample);
    }
}

// Switch-out records and PERF_RECORD_AUX both carry the ids of the task that was running.
static void read_ring(struct spe_drain *drain, struct ring_member *member,
                      struct counter_reading now)
{
    struct ring *ring = &member->ring;
    turn_list *turns = turns_on(drain, member->cpu);
    uint64_t announced = ring_aux_head(ring);
    // The kernel stops an event for want of room even where it cannot write a record that says so.
    if (ring_aux_is_nearly_full(ring))
        u64_map_insert(&drain->stalled, (uint32_t)member->cpu);
    ring_look(ring);
    for (const struct perf_event_header *record; (record = ring_peek(ring));
         ring->position += record->size) {
        drain->has_started = true;
        struct record_stamp stamp = record_stamp_of(&member->layout, record);
        bool is_switch =
            (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) &&
            record->misc & PERF_RECORD_MISC_SWITCH_OUT;
        if (is_switch || record->type == PERF_RECORD_AUX)
            end_turn(turns, (struct turn){stamp.time, stamp.process, stamp.thread});
        if (record->type == PERF_RECORD_AUX) {
            read_records(drain, member, record, now);
            turns->count = 0;
        } else if (record->type == PERF_RECORD_LOST) {
            end_turn(turns, (struct turn){stamp.time, -1, -1});
            record_emit(&member->layout, record, stamp.time, drain->next);
            struct cursor in = record_body(record);
            cursor_u64(&in); // the event's id
            member->lost += cursor_u64(&in);
        } else if (record->type == PERF_RECORD_KSYMBOL) {
            record_emit(&member->layout, record, stamp.time, drain->next);
        }
    }
    // If a PERF_RECORD_AUX was lost, its data would otherwise never be released.
    ring_release_aux(ring, announced);
    ring_release(ring);
}

static int earliest_first(const void *left, const void *right)
{
    const struct spe_sample *a = left, *b = right;
    return COMPARE(a->time, b->time);
}

static void restart(struct spe_drain *drain, bool all)
{
    vector_each (member, &drain->events->rings) {
        if (drain->has_started && member->has_aux &&
            (all || u64_map_find(&drain->stalled, (uint32_t)member->cpu)))
            perf_events_restart(drain->events, member);
    }
    u64_map_clear(&drain->stalled);
}

// Reads new SPE records into `waiting`. Returns when it began, or UINT64_MAX once events stopped.
static uint64_t catch_up(struct spe_drain *drain, bool must_be_complete)
{
    const struct perf_host *host = drain->events->host;
    struct counter_reading now = host->read_counter(host);
    uint64_t interval = MAX(SHORTEST_RESTART_INTERVAL_NS, INTERVAL_PER_COST * drain->restart_cost);
    if (drain->has_stopped) {
        drain->complete_until = UINT64_MAX;
    } else if (must_be_complete || now.time - drain->complete_until >= interval) {
        restart(drain, true);
        drain->restart_cost = host->read_counter(host).time - now.time;
        drain->complete_until = now.time;
    } else {
        restart(drain, false);
    }
    drain->waiting.count -= drain->delivered;
    if (drain->delivered)
        memmove(drain->waiting.items, drain->waiting.items + drain->delivered,
                drain->waiting.count * sizeof *drain->waiting.items);
    drain->delivered = 0;
    vector_each (member, &drain->events->rings) {
        if (member->has_aux)
            read_ring(drain, member, now);
    }
    vector_sort(&drain->waiting, earliest_first);
    return drain->has_stopped ? UINT64_MAX : now.time;
}

static void deliver_until(struct spe_drain *drain, uint64_t time)
{
    for (; drain->delivered < drain->waiting.count &&
           drain->waiting.items[drain->delivered].time <= time;
         drain->delivered++) {
        const struct spe_sample *sample = &drain->waiting.items[drain->delivered];
        spe_record_emit(&sample->record, sample->process, sample->time, false, drain->next);
    }
}

static void receive(void *context, const struct event *event)
{
    struct spe_drain *drain = context;
    // A command's events start with its exec, and restarting them any sooner would start them.
    drain->has_started |= event->kind == EVENT_EXEC;
    // Any event but a fork or a counter may remove mappings that unread, older SPE records need.
    bool keeps_mappings = event->kind == EVENT_FORK || event->kind == EVENT_COUNTER;
    if (!keeps_mappings && event->time > drain->complete_until)
        catch_up(drain, true);
    deliver_until(drain, event->time);
    event_emit(drain->next, event);
}

struct event_sink spe_drain_begin(struct spe_drain *drain, const struct event_sink *next)
{
    drain->next = next;
    drain->has_started |= drain->events->target->kind != TARGET_COMMAND;
    drain->began_at = catch_up(drain, false);
    return (struct event_sink){receive, drain};
}

void spe_drain_end(struct spe_drain *drain)
{
    // Later samples may need mappings that arrived after the rings were read.
    deliver_until(drain, drain->began_at);
}

void spe_drain_deinit(struct spe_drain *drain)
{
    u64_map_each (slot, &drain->turns) {
        vector_free((turn_list *)slot->pointer);
        free(slot->pointer);
    }
    u64_map_clear(&drain->turns);
    u64_map_clear(&drain->stalled);
    vector_free(&drain->waiting);
    vector_free(&drain->bytes);
}
