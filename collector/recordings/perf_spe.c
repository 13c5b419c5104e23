#include "collector/recordings/perf_spe.h"

#include "collector/recordings/perf_format.h"
#include "collector/recordings/reading.h"

enum {
    TRACE_OF_SPE = 4,
};

struct held_spe_record {
    struct perf_event_header header;
    struct spe_record record;
    uint64_t time;
    uint32_t cpu;
    pid_t thread; // whose buffer it was in; -1 for a CPU's
};

static void read_clock(struct counter_clock *clock, struct cursor in)
{
    clock->shift = cursor_u64(&in) & 63;
    clock->multiplier = cursor_u64(&in);
    clock->zero = cursor_u64(&in);
    // The rest is newer, and says how a counter of fewer bits wraps.
    uint64_t first_ticks = cursor_u64(&in), mask = cursor_u64(&in);
    bool is_short = cursor_uint(&in, 2) >> 8;
    clock->first_ticks = is_short ? first_ticks : 0;
    clock->mask = is_short ? mask : UINT64_MAX;
}

static uint64_t time_of(const struct counter_clock *clock, uint64_t ticks)
{
    ticks = clock->first_ticks + ((ticks - clock->first_ticks) & clock->mask);
    return clock->zero + (uint64_t)((unsigned __int128)ticks * clock->multiplier >> clock->shift);
}

static void add_trace(struct perf_spe *spe, struct cursor in, struct cursor payload)
{
    uint64_t size = cursor_u64(&in), position = cursor_u64(&in);
    cursor_take(&in, 3, sizeof(uint32_t)); // a reference and the buffer's number
    struct held_spe_record held = {.header = {RECORD_OF_SPE, 0, sizeof held}};
    held.thread = (pid_t)cursor_u32(&in);
    held.cpu = cursor_u32(&in);
    struct spe_stream stream = {payload, position + size};
    while (spe_next_record(&stream, &held.record, spe->sink)) {
        bool has_time = held.record.ticks && spe->clock.multiplier;
        spe->is_timeless |= !has_time;
        held.time = has_time ? time_of(&spe->clock, held.record.ticks) : 0;
        if (has_time && held.time < spe->order->delivered_until)
            event_emit_counter(spe->sink, COUNTER_SPE_LATE, 1);
        else
            time_order_add(spe->order, &held.header, held.time ?: spe->order->latest, 0);
    }
}

static void read_description(struct perf_spe *spe, struct cursor in)
{
    spe->is_present = (uint32_t)cursor_u64(&in) == TRACE_OF_SPE;
    // The first form has two words. Later ones start with their version and size.
    if (cursor_left(&in) > 2 * sizeof(uint64_t))
        cursor_take(&in, 2, sizeof(uint64_t));
    spe->pmu_type = (uint32_t)cursor_u64(&in);
}

void perf_spe_add(struct perf_spe *spe, const struct perf_event_header *record,
                  struct cursor payload)
{
    struct cursor in = record_body(record);
    if (record->type == PERF_USER_AUXTRACE_INFO)
        read_description(spe, in);
    else if (record->type == PERF_USER_TIME_CONV)
        read_clock(&spe->clock, in);
    else if (record->type == PERF_USER_AUXTRACE && spe->is_present)
        add_trace(spe, in, payload);
}

static void note_task(struct perf_spe *spe, pid_t process, pid_t thread)
{
    if (process > 0 && thread > 0)
        u64_map_insert(&spe->processes, (uint32_t)thread)->count = (uint32_t)process;
}

static void emit_held(struct perf_spe *spe, const struct held_spe_record *held)
{
    // A context packet has the thread's number outside any namespace, which we may not know.
    const struct u64_slot *running = held->time ? u64_map_find(&spe->running, held->cpu) : NULL;
    const pid_t threads[] = {held->record.thread, running ? (pid_t)running->count : 0,
                             held->cpu == UINT32_MAX ? held->thread : 0};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        const struct u64_slot *process = u64_map_find(&spe->processes, (uint32_t)threads[i]);
        if (process) {
            spe_record_emit(&held->record, (pid_t)process->count, held->time, spe->plain,
                            spe->sink);
            return;
        }
    }
    event_emit_counter(spe->sink, COUNTER_SPE_NO_PROCESS, 1);
}

bool perf_spe_deliver(struct perf_spe *spe, const struct perf_event_header *record,
                      struct record_stamp stamp)
{
    struct cursor in = record_body(record);
    pid_t first = (pid_t)cursor_u32(&in), second = (pid_t)cursor_u32(&in);
    bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    switch (record->type) {
    case RECORD_OF_SPE:
        if (spe->is_left_out)
            event_emit_counter(spe->sink, COUNTER_OTHER_EVENTS, 1);
        else
            emit_held(spe, (const void *)record);
        return true;
    case PERF_RECORD_COMM:
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        note_task(spe, first, second);
        break;
    case PERF_RECORD_FORK:
        note_task(spe, first, (pid_t)cursor_u32(&in));
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_ITRACE_START:
        // Only SWITCH_CPU_WIDE names the next task. A per-task event is off until its task returns.
        if (leaves && record->type == PERF_RECORD_SWITCH_CPU_WIDE)
            stamp.process = first, stamp.thread = second;
        note_task(spe, stamp.process, stamp.thread);
        u64_map_insert(&spe->running, stamp.cpu)->count = (uint32_t)stamp.thread;
        break;
    case PERF_RECORD_LOST:
        u64_map_remove(&spe->running, stamp.cpu);
        break;
    case PERF_RECORD_AUX:
        cursor_u64(&in);
        event_emit_counter(spe->sink, COUNTER_SPE_TRUNCATED,
                           cursor_u64(&in) & PERF_AUX_FLAG_TRUNCATED);
        break;
    default:
        break;
    }
    return false;
}

void perf_spe_deinit(struct perf_spe *spe)
{
    u64_map_clear(&spe->processes);
    u64_map_clear(&spe->running);
}
