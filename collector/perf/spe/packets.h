// Decodes the packets of Arm's Statistical Profiling Extension. A record is the packets of one
// sampled operation.
#pragma once

#include "aggregator/model/event.h"
#include "base/cursor.h"

#define COUNTER_SPE_RECORDS "spe.records"
#define COUNTER_SPE_DAMAGED "spe.dropped.damaged"
#define COUNTER_SPE_NO_BRANCH "spe.dropped.not_a_branch"
#define COUNTER_SPE_NO_PROCESS "spe.dropped.unknown_process"
#define COUNTER_SPE_LATE "spe.dropped.late"
#define COUNTER_SPE_TRUNCATED "spe.truncated"
#define COUNTER_SPE_COLLISIONS "spe.collisions"

enum spe_packet_kind {
    SPE_BAD, // or cut short
    SPE_PADDING,
    SPE_END,
    SPE_TIMESTAMP,
    SPE_ADDRESS,
    SPE_COUNTER,
    SPE_CONTEXT,
    SPE_OPERATION,
    SPE_EVENTS,
    SPE_DATA_SOURCE,
};

struct spe_packet {
    enum spe_packet_kind kind;
    unsigned index; // which address, counter, context or class of operation
    uint64_t payload;
};

struct spe_stream {
    struct cursor in;
    uint64_t end; // the position of the end of `in` in the trace, which padding aligns to
};

// The stream must not be at its end. It always moves on.
struct spe_packet spe_next_packet(struct spe_stream *stream);

// Zero where the record does not say.
struct spe_record {
    run_addr pc, target;
    run_addr previous_target; // of the last branch that was taken before it
    uint64_t ticks;
    pid_t thread;
    bool is_branch, is_retired, is_not_taken, is_mispredicted;
};

// False at the end. Records that are damaged or unfinished are passed over, and counted in `sink`.
bool spe_next_record(struct spe_stream *stream, struct spe_record *record,
                     const struct event_sink *sink);

// Emits the branch as newer perfs do: one entry, and a second with only the previous target if that
// is known. Other operations are only counted. With `plain`, every record is a plain sample.
void spe_record_emit(const struct spe_record *record, pid_t process, uint64_t time, bool plain,
                     const struct event_sink *sink);
