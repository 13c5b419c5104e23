// What a recording says of itself: its events, and the build IDs of its files.
#pragma once

#include "aggregator/model/profile.h"
#include "base/input.h"
#include "collector/perf/events/records.h"
#include "collector/recordings/perf_format.h"

struct recorded_event {
    struct perf_event_attr attr;
    struct record_layout layout;
    char *name;
    bool is_spe;
    bool chosen;
};

struct recorded_build_id {
    char *path, *id;
};

// All zeros is an empty header.
struct perf_header {
    struct perf_file_header file;
    bool is_pipe;
    VECTOR(struct recorded_event) events;
    struct u64_map event_by_id; // -> index
    VECTOR(struct recorded_build_id) build_ids;
    char *cpu; // its identity; may be NULL
};

// Leaves `input` at the first record.
MUST_USE struct error *perf_header_read(struct perf_header *header, struct input *input);
// Features follow the data, so a pipe must have been read that far. Missing ones are skipped.
void perf_header_read_features(struct perf_header *header, struct input *input);
// Takes in a record of a pipe that stands for a part of the header; ignores any other.
MUST_USE struct error *perf_header_add_record(struct perf_header *header,
                                              const struct perf_event_header *record);
void perf_header_deinit(struct perf_header *header);

// The event that wrote a record; NULL if there are no events.
const struct recorded_event *perf_header_event_of(const struct perf_header *header,
                                                  const struct perf_event_header *record);

// Gives each binary without a build ID the ID listed for its path, unless that path stood for
// several files.
void perf_header_identify(const struct perf_header *header, struct profile *profile);
