// Turns the kernel's perf records into events, whether they come from a ring or a recording.
#pragma once

#include "aggregator/model/event.h"
#include "base/cursor.h"
#include "collector/perf/events/host.h"

// In the files that we write: the sample is a later part or a copy of the window before it. The
// kernel uses this bit for mappings only, so other readers pass over it.
#define RECORD_MISC_CONTINUATION PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT

#define COUNTER_LOST "records.lost"
#define COUNTER_THROTTLED "records.throttled"
#define COUNTER_MALFORMED "records.malformed"
#define COUNTER_GUEST_SAMPLES "records.guest_samples"
#define COUNTER_FALSE_BUILD_IDS "records.false_build_ids"

// The parts of an attr that decide what its records look like.
struct record_layout {
    uint64_t sample_type, read_format, branch_sample_type;
    bool sample_id_all;
    bool asks_for_build_ids;
    bool live; // times are this machine's CLOCK_MONOTONIC
};

static inline struct record_layout record_layout_of(const struct perf_event_attr *attr)
{
    return (struct record_layout){attr->sample_type,   attr->read_format, attr->branch_sample_type,
                                  attr->sample_id_all, attr->build_id,    false};
}

static inline struct cursor record_body(const struct perf_event_header *record)
{
    return cursor_over(record + 1, record->size - sizeof *record);
}

// A guest's addresses are the virtual machine's, and mean nothing in the host process's mappings.
static inline bool record_is_of_guest(const struct perf_event_header *record)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

// For the next two functions, the record must be 8-byte aligned and all `size` bytes readable.

// When a record was written, on which thread and by which event; 0 for what it does not carry.
struct record_stamp {
    uint64_t time, id;
    pid_t process, thread;
    uint32_t cpu;
};

struct record_stamp record_stamp_of(const struct record_layout *layout,
                                    const struct perf_event_header *record);

// Emits the record's event, if it has one, at the time of its stamp. A malformed record is counted.
void record_emit(const struct record_layout *layout, const struct perf_event_header *record,
                 uint64_t time, const struct event_sink *sink);

// When any session asks for build IDs, older kernels also set the build-ID flag in other sessions'
// mapping records, which still hold a device and an inode. Returns whether the hexadecimal `id`
// could be such a misreading. Of true IDs shorter than 20 bytes, one in 4,096 also matches.
bool record_build_id_may_be_false(const char *id);

// Converts perf's synthesized mapping of the kernel or a module. False if addresses were hidden.
bool record_place_kernel_map(struct map_event *map);
