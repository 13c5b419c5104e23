#include "collector/perf/events/records.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

enum {
    BUILD_ID_LIMIT = 20,
    // Where those fields end, in hexadecimal digits, when they are misread as a build ID.
    MINOR_END = 8,
    GENERATION_END = 32,
};

// How many one-word fields the bits in `mask` select.
static size_t words(uint64_t bits, uint64_t mask)
{
    return (size_t)__builtin_popcountll(bits & mask);
}

struct record_stamp record_stamp_of(const struct record_layout *layout,
                                    const struct perf_event_header *record)
{
    uint64_t type = layout->sample_type;
    struct cursor in = record_body(record);
    struct record_stamp stamp = {0};
    if (record->type == PERF_RECORD_SAMPLE) {
        cursor_take(&in, words(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP), 8);
    } else {
        size_t from_end =
            8 * words(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
        if (!layout->sample_id_all || from_end > cursor_left(&in))
            return stamp;
        in.at = in.end - from_end;
        type &= ~(uint64_t)PERF_SAMPLE_ADDR;
    }
    if (type & PERF_SAMPLE_TID) {
        stamp.process = (pid_t)cursor_u32(&in);
        stamp.thread = (pid_t)cursor_u32(&in);
    }
    if (type & PERF_SAMPLE_TIME)
        stamp.time = cursor_u64(&in);
    cursor_take(&in, words(type, PERF_SAMPLE_ADDR), 8);
    if (type & PERF_SAMPLE_ID)
        stamp.id = cursor_u64(&in);
    cursor_take(&in, words(type, PERF_SAMPLE_STREAM_ID), 8);
    if (type & PERF_SAMPLE_CPU)
        stamp.cpu = cursor_u32(&in);
    return stamp;
}

static void skip_counter_values(struct cursor *in, uint64_t format)
{
    uint64_t members = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
    cursor_take(in, words(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING),
                8);
    cursor_take(in, members, 8 * (1 + words(format, PERF_FORMAT_ID | READ_FORMAT_LOST)));
}

static void parse_sample(const struct record_layout *layout, struct cursor *in, struct event *event)
{
    uint64_t type = layout->sample_type;
    struct sample_event *sample = &event->sample;
    event->kind = EVENT_SAMPLE;
    cursor_take(in, words(type, PERF_SAMPLE_IDENTIFIER), 8);
    if (type & PERF_SAMPLE_IP)
        sample->ip.v = cursor_u64(in);
    if (type & PERF_SAMPLE_TID) {
        event->pid = (pid_t)cursor_u32(in);
        sample->thread = (pid_t)cursor_u32(in);
    }
    if (!(type & PERF_SAMPLE_BRANCH_STACK))
        return;
    cursor_take(in,
                words(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD),
                8);
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(in, layout->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t count = cursor_u64(in);
        sample->chain = (struct call_chain){.is_present = true,
                                            .count = count,
                                            .addresses = cursor_take(in, count, sizeof(run_addr))};
    }
    if (type & PERF_SAMPLE_RAW)
        cursor_take(in, cursor_u32(in), 1);
    sample->has_branch_stack = true;
    sample->branch_count = cursor_u64(in);
    cursor_take(in, words(layout->branch_sample_type, PERF_SAMPLE_BRANCH_HW_INDEX), 8);
    const void *entries = cursor_take(in, sample->branch_count, sizeof(struct branch));
    in->failed |= (uintptr_t)entries % _Alignof(struct branch) != 0;
    if (!in->failed)
        sample->branches = entries;
}

// For the kernel itself the name ends in a symbol, and the offset is that symbol's address.
bool record_place_kernel_map(struct map_event *map)
{
    static const char kernel[] = "[kernel.kallsyms]";
    if (!text_starts_with(map->path, kernel)) {
        map->origin = ORIGIN_MODULE;
        map->offset.v = 0;
        return true;
    }
    uint64_t origin = map->offset.v, end = map->start.v + map->size;
    map->origin = strcmp(map->path + strlen(kernel), "_stext") == 0 ? ORIGIN_STEXT : ORIGIN_TEXT;
    map->path = PATH_OF_KERNEL;
    map->start.v = origin;
    map->size = end > origin ? end - origin : 0;
    map->offset.v = 0;
    return origin >> 63;
}

static void parse_kernel_symbol(struct cursor *in, struct event *event)
{
    uint64_t start = cursor_u64(in), size = cursor_u32(in);
    bool is_bpf = cursor_uint(in, 2) == PERF_RECORD_KSYMBOL_TYPE_BPF;
    bool removed = cursor_uint(in, 2) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    const char *name = cursor_string(in);
    *event = (struct event){
        .kind = removed ? EVENT_UNMAP : EVENT_MAP,
        .pid = KERNEL_PID,
        .map = {{start}, size, .path = path_of_generated_code(is_bpf, name), .build_id = ""}};
}

// A false ID is really a minor number of 20 bits, an inode number and a generation of 32 bits.
bool record_build_id_may_be_false(const char *id)
{
    size_t length = strlen(id);
    bool minor_fits = length < MINOR_END || (id[4] == '0' && id[6] == '0' && id[7] == '0');
    return minor_fits && (length <= GENERATION_END ||
                          strspn(id + GENERATION_END, "0") == length - GENERATION_END);
}

// perf inject adds true IDs to the records of events that asked for none.
static bool has_false_build_id(const struct record_layout *layout,
                               const struct perf_event_header *record)
{
    if (record->type != PERF_RECORD_MMAP2 || !(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) ||
        layout->asks_for_build_ids)
        return false;
    struct cursor in = record_body(record);
    cursor_take(&in, 4, 8); // the task, address, size and offset
    cursor_u32(&in);        // the ID's length, or the major number
    const void *bytes = cursor_take(&in, BUILD_ID_LIMIT, 1);
    AUTO_FREE char *id = bytes ? text_hex(bytes, BUILD_ID_LIMIT) : NULL;
    return id && record_build_id_may_be_false(id);
}

// Returns whether the mapping is executable. `*build_id` gets a new string or stays NULL.
static bool parse_map(const struct perf_event_header *record, bool has_build_id, struct cursor *in,
                      struct event *event, char **build_id)
{
    struct map_event *map = &event->map;
    event->kind = EVENT_MAP;
    event->pid = (pid_t)cursor_u64(in);
    map->start.v = cursor_u64(in);
    map->size = cursor_u64(in);
    map->offset.v = cursor_u64(in);
    bool executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record->type == PERF_RECORD_MMAP2) {
        if (has_build_id) {
            size_t length = cursor_u32(in) & 0xff;
            const void *bytes = cursor_take(in, BUILD_ID_LIMIT, 1);
            in->failed |= length > BUILD_ID_LIMIT;
            *build_id = in->failed ? NULL : text_hex(bytes, length);
        } else {
            unsigned major = cursor_u32(in), minor = cursor_u32(in);
            map->device = makedev(major, minor);
            map->inode = cursor_u64(in);
            map->generation = cursor_u64(in);
        }
        // Some writers leave the protection at zero.
        uint32_t protection = (uint32_t)cursor_u64(in);
        executable = executable && (!protection || (protection & PROT_EXEC));
    }
    map->path = cursor_string(in);
    map->build_id = *build_id ?: "";
    return event->pid == KERNEL_PID ? record_place_kernel_map(map) : executable;
}

void record_emit(const struct record_layout *layout, const struct perf_event_header *record,
                 uint64_t time, const struct event_sink *sink)
{
    if (record_is_of_guest(record)) {
        if (record->type == PERF_RECORD_SAMPLE)
            event_emit_counter(sink, COUNTER_GUEST_SAMPLES, 1);
        return;
    }
    struct cursor in = record_body(record);
    struct event event;
    memset(&event, 0, sizeof event);
    AUTO_FREE char *build_id = NULL;
    bool wanted = true;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        parse_sample(layout, &in, &event);
        event.sample.is_continuation = record->misc & RECORD_MISC_CONTINUATION;
        // A 32-bit kernel's addresses would pass for a program's.
        if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
            event.sample.ip.v <= UINT32_MAX)
            event.sample.ip.v |= ~(uint64_t)UINT32_MAX;
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: {
        bool has_build_id = record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
        if (has_false_build_id(layout, record)) {
            event_emit_counter(sink, COUNTER_FALSE_BUILD_IDS, 1);
            has_build_id = false;
        }
        wanted = parse_map(record, has_build_id, &in, &event, &build_id);
        if (layout->live)
            event.map.wall_time = wall_time_of(time);
        break;
    }
    case PERF_RECORD_KSYMBOL:
        parse_kernel_symbol(&in, &event);
        break;
    case PERF_RECORD_COMM:
        event = (struct event){.kind = EVENT_EXEC, .pid = (pid_t)cursor_u32(&in)};
        wanted = record->misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event.kind = record->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        event.pid = (pid_t)cursor_u32(&in);
        event.parent = (pid_t)cursor_u32(&in);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        cursor_take(&in, record->type == PERF_RECORD_LOST, 8); // the event's id
        event = (struct event){.kind = EVENT_COUNTER, .counter = {COUNTER_LOST, cursor_u64(&in)}};
        break;
    case PERF_RECORD_THROTTLE:
        event = (struct event){.kind = EVENT_COUNTER, .counter = {COUNTER_THROTTLED, 1}};
        break;
    default:
        wanted = false;
    }
    event.time = time;
    if (in.failed)
        event_emit_counter(sink, COUNTER_MALFORMED, 1);
    else if (wanted)
        event_emit(sink, &event);
}
