// The parts of perf.data that the kernel's header does not define. Only little-endian is handled.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_MAGIC "PERFILE2"

struct perf_section {
    uint64_t offset, size;
};

// A pipe has only the first two fields.
struct perf_file_header {
    char magic[8];
    uint64_t size;
    uint64_t attr_size; // of an attr and the section of its ids, which follows it
    struct perf_section attrs, data, event_types;
    uint64_t features[4]; // each that is set has a section, listed after the data
};

enum perf_feature {
    PERF_FEATURE_BUILD_IDS = 2,
    PERF_FEATURE_CPU_IDENTITY = 9,
    PERF_FEATURE_EVENT_NAMES = 12,
};

// perf's own records.
enum {
    PERF_LAST_KERNEL_RECORD = 22,
    PERF_USER_ATTR = 64,
    PERF_USER_TRACING_DATA = 66, // followed by data that its size leaves out
    PERF_USER_BUILD_ID = 67,
    PERF_USER_FINISHED_ROUND = 68,
    PERF_USER_AUXTRACE_INFO = 70,
    PERF_USER_AUXTRACE = 71, // likewise
    PERF_USER_TIME_CONV = 79,
    PERF_USER_FEATURE = 80,
    PERF_USER_COMPRESSED = 81,
    PERF_USER_COMPRESSED2 = 83,
    PERF_LAST_USER_RECORD = 84,
};

enum {
    PERF_BUILD_ID_BYTES = 20,
    PERF_MISC_BUILD_ID_SIZE = 1 << 15,
};

// Followed by a path.
struct perf_build_id {
    struct perf_event_header header;
    int32_t pid;
    uint8_t id[PERF_BUILD_ID_BYTES];
    uint8_t size; // valid with PERF_MISC_BUILD_ID_SIZE; otherwise the ID is padded with zeros
    uint8_t reserved[3];
};
