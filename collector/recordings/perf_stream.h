// The records of one file of a recording, with compressed ones unpacked.
#pragma once

#include "base/cursor.h"
#include "base/input.h"
#include "collector/recordings/perf_format.h"

#include <zstd.h>

// Set the first two fields and zero the rest.
struct perf_stream {
    struct input *input;
    uint64_t end;        // of the records; UINT64_MAX if they reach to the end of the input
    const char *trouble; // why it ended early, if it did

    uint64_t to_skip;
    void *aligned;
    // All compressed records form one stream, and a record may be split between two of them.
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed;
    ZSTD_outBuffer unpacked;
    size_t unpacked_used;
    uint64_t unpacked_total; // from the latest compressed record
    bool may_have_more;
};

// The next record, whole and aligned, until the next call; NULL at the end.
const struct perf_event_header *perf_stream_next(struct perf_stream *stream);
// What follows the AUXTRACE record that was read last, which `*record` then points to again. The
// cursor is empty, and the stream ends, if that is not all there.
struct cursor perf_stream_payload(struct perf_stream *stream,
                                  const struct perf_event_header **record);
void perf_stream_deinit(struct perf_stream *stream);
