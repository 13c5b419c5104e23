// Writes the events of a live source as a perf.data, on their way to the aggregator.
#pragma once

#include "aggregator/model/event.h"
#include "aggregator/model/profile.h"
#include "base/output_file.h"
#include "collector/perf_writer/resampler.h"

enum {
    // A record holds 64 KiB. A deeper stack is split, and loses one range at each cut.
    PERF_WRITER_DEPTH = 2048,
    PERF_WRITER_CHAIN_LIMIT = 1024,
};

struct perf_contents {
    bool branch_stacks, call_chains, kernel;
    struct rate rate; // if that is RATE_WEIGHTED, the samples are resampled
};

// All zeros is a writer that is not open.
struct perf_writer {
    struct output_file file;
    struct event_sink next;
    struct perf_contents contents;
    struct resampler resampler;
    size_t depth; // of the deepest stack in a record
    uint64_t time, written, round_ended_at;
    VECTOR(uint64_t) record; // after a word for its header
};

// The file appears at perf_writer_finish(), and one that was there becomes PATH.old. It cannot be a
// pipe.
MUST_USE struct error *perf_writer_open(struct perf_writer *writer, const char *path);
struct event_sink perf_writer_sink(struct perf_writer *writer, struct perf_contents contents,
                                   struct event_sink next);
// `profile` gives the build IDs.
MUST_USE struct error *perf_writer_finish(struct perf_writer *writer,
                                          const struct profile *profile);
void perf_writer_deinit(struct perf_writer *writer);
