#include "collector/recordings/perf_stream.h"

#include "base/memory.h"

enum {
    RECORD_LIMIT = 1 << 16,
    TRACE_LIMIT = 1 << 30, // of one buffer
    // Of one compressed record, which holds at most what one ring did.
    UNPACKED_LIMIT = 1 << 30,
    UNPACKED_BYTES = 4 * RECORD_LIMIT,
};

static const char CUT_SHORT[] = "is cut short", DAMAGED[] = "is damaged";

static const struct perf_event_header *give_up(struct perf_stream *stream, const char *trouble)
{
    stream->trouble = trouble;
    return NULL;
}

static const struct perf_event_header *aligned(struct perf_stream *stream, const void *record,
                                               size_t size)
{
    if ((uintptr_t)record % sizeof(uint64_t) == 0)
        return record;
    stream->aligned = stream->aligned ?: xcalloc(RECORD_LIMIT, 1);
    return memcpy(stream->aligned, record, size);
}

static size_t size_of_record_at(const uint8_t *bytes)
{
    struct perf_event_header header;
    memcpy(&header, bytes, sizeof header);
    return header.size;
}

// NULL if the next compressed record is needed first.
static const struct perf_event_header *next_unpacked(struct perf_stream *stream)
{
    ZSTD_outBuffer *out = &stream->unpacked;
    for (;;) {
        uint8_t *start = (uint8_t *)out->dst + stream->unpacked_used;
        size_t at_hand = out->pos - stream->unpacked_used;
        size_t size =
            at_hand < sizeof(struct perf_event_header) ? SIZE_MAX : size_of_record_at(start);
        if (size < sizeof(struct perf_event_header))
            return give_up(stream, DAMAGED);
        if (size <= at_hand) {
            stream->unpacked_used += size;
            return aligned(stream, start, size);
        }
        if (!stream->may_have_more)
            return NULL;
        memmove(out->dst, start, at_hand);
        out->pos = at_hand;
        stream->unpacked_used = 0;
        if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, out, &stream->packed)))
            return give_up(stream, DAMAGED);
        stream->unpacked_total += out->pos - at_hand;
        if (stream->unpacked_total > UNPACKED_LIMIT)
            return give_up(stream, "has a record that unpacks beyond the limit of 1 GiB");
        stream->may_have_more = stream->packed.pos < stream->packed.size || out->pos == out->size;
    }
}

static void begin_unpacking(struct perf_stream *stream, const struct perf_event_header *record)
{
    if (!stream->zstd) {
        stream->zstd = ZSTD_createDStream();
        stream->unpacked = (ZSTD_outBuffer){xcalloc(UNPACKED_BYTES, 1), UNPACKED_BYTES, 0};
    }
    // Taken from the input's buffer, which stays as it is until all this is unpacked.
    struct cursor in =
        cursor_over(input_bytes(stream->input) + sizeof *record, record->size - sizeof *record);
    size_t size = record->type == PERF_USER_COMPRESSED2 ? cursor_u64(&in) : cursor_left(&in);
    stream->packed = (ZSTD_inBuffer){cursor_take(&in, 1, size), size, 0};
    stream->may_have_more = true;
    stream->unpacked_total = 0;
    if (in.failed || !stream->zstd)
        give_up(stream, DAMAGED);
}

static const struct perf_event_header *next_stored(struct perf_stream *stream)
{
    struct input *input = stream->input;
    if (!input_skip(input, stream->to_skip))
        return give_up(stream, CUT_SHORT);
    stream->to_skip = 0;
    if (input->position >= stream->end || (stream->end == UINT64_MAX && !input_peek(input, 1)))
        return give_up(stream, stream->unpacked_used < stream->unpacked.pos ? CUT_SHORT : NULL);
    const uint8_t *bytes = input_peek(input, sizeof(struct perf_event_header));
    size_t size = bytes ? size_of_record_at(bytes) : 0;
    if (bytes && size < sizeof(struct perf_event_header))
        return give_up(stream, DAMAGED);
    if (!bytes || !(bytes = input_peek(input, size)))
        return give_up(stream, CUT_SHORT);
    const struct perf_event_header *record = aligned(stream, bytes, size);
    struct cursor in = cursor_over(record + 1, size - sizeof *record);
    uint64_t payload = 0;
    if (record->type == PERF_USER_AUXTRACE)
        payload = cursor_u64(&in);
    else if (record->type == PERF_USER_TRACING_DATA)
        payload = ((uint64_t)cursor_u32(&in) + 7) / 8 * 8;
    stream->to_skip = payload > INT64_MAX ? UINT64_MAX : size + payload;
    return record;
}

const struct perf_event_header *perf_stream_next(struct perf_stream *stream)
{
    while (!stream->trouble) {
        const struct perf_event_header *record = stream->zstd ? next_unpacked(stream) : NULL;
        if (record || stream->trouble)
            return record;
        record = next_stored(stream);
        if (!record ||
            (record->type != PERF_USER_COMPRESSED && record->type != PERF_USER_COMPRESSED2))
            return record;
        begin_unpacking(stream, record);
    }
    return NULL;
}

struct cursor perf_stream_payload(struct perf_stream *stream,
                                  const struct perf_event_header **record)
{
    size_t size = (*record)->size;
    stream->aligned = stream->aligned ?: xcalloc(RECORD_LIMIT, 1);
    *record = memmove(stream->aligned, *record, size);
    bool is_stored = stream->to_skip >= size && !stream->may_have_more;
    const uint8_t *bytes = is_stored && stream->to_skip <= TRACE_LIMIT
                               ? input_peek(stream->input, stream->to_skip)
                               : NULL;
    if (bytes)
        return cursor_over(bytes + size, stream->to_skip - size);
    give_up(stream,
            stream->to_skip > TRACE_LIMIT ? "has a trace beyond the limit of 1 GiB" : CUT_SHORT);
    return (struct cursor){0};
}

void perf_stream_deinit(struct perf_stream *stream)
{
    ZSTD_freeDStream(stream->zstd);
    free(stream->unpacked.dst);
    free(stream->aligned);
}
