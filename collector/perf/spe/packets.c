#include "collector/perf/spe/packets.h"

enum {
    ADDRESS_OF_INSTRUCTION = 0,
    ADDRESS_OF_TARGET = 1,
    ADDRESS_OF_PREVIOUS_TARGET = 4,
    CLASS_OF_BRANCHES = 2,
    EVENT_EXCEPTION = 1 << 0,
    EVENT_RETIRED = 1 << 1,
    EVENT_NOT_TAKEN = 1 << 6,
    EVENT_MISPREDICTED = 1 << 7,
    INSTRUCTION_BYTES = 4,
};

static const struct {
    uint8_t mask, value, index_mask;
    bool may_be_extended;
    enum spe_packet_kind kind;
} HEADERS[] = {
    {0xf8, 0xb0, 7, true, SPE_ADDRESS},      {0xf8, 0x98, 7, true, SPE_COUNTER},
    {0xcf, 0x42, 0, false, SPE_EVENTS},      {0xfc, 0x48, 3, false, SPE_OPERATION},
    {0xff, 0x71, 0, false, SPE_TIMESTAMP},   {0xfc, 0x64, 3, false, SPE_CONTEXT},
    {0xcf, 0x43, 0, false, SPE_DATA_SOURCE},
};

struct spe_packet spe_next_packet(struct spe_stream *stream)
{
    struct cursor *in = &stream->in;
    uint8_t first = cursor_u8(in);
    if (first <= 1)
        return (struct spe_packet){.kind = first ? SPE_END : SPE_PADDING};
    bool is_extended = (first & 0xfc) == 0x20;
    uint8_t header = is_extended ? cursor_u8(in) : first;
    struct spe_packet packet = {0};
    if (!header) {
        cursor_take(in, -(stream->end - cursor_left(in)) % (2U << (first & 3)), 1);
        packet.kind = SPE_PADDING;
    }
    for (size_t i = 0; i < COUNT_OF(HEADERS) && !packet.kind; i++) {
        if ((header & HEADERS[i].mask) == HEADERS[i].value &&
            (HEADERS[i].may_be_extended || !is_extended))
            packet = (struct spe_packet){HEADERS[i].kind,
                                         (is_extended ? (first & 3U) << 3 : 0) |
                                             (header & HEADERS[i].index_mask),
                                         cursor_uint(in, 1U << (header >> 4 & 3))};
    }
    if (!in->failed)
        return packet;
    in->at = in->end;
    return (struct spe_packet){0};
}

// The top byte holds the exception level, in place of the ones that the kernel's addresses have.
static run_addr code_address(uint64_t payload)
{
    const uint64_t top = 0xffULL << 56;
    return (run_addr){payload >> 61 & 3 ? payload | top : payload & ~top};
}

static void apply_packet(struct spe_record *record, struct spe_packet packet)
{
    if (packet.kind == SPE_ADDRESS && packet.index == ADDRESS_OF_TARGET) {
        record->target = code_address(packet.payload);
    } else if (packet.kind == SPE_ADDRESS && packet.index == ADDRESS_OF_PREVIOUS_TARGET) {
        record->previous_target = code_address(packet.payload);
    } else if (packet.kind == SPE_CONTEXT) {
        record->thread = (pid_t)packet.payload ?: record->thread;
    } else if (packet.kind == SPE_OPERATION) {
        record->is_branch = packet.index == CLASS_OF_BRANCHES;
    } else if (packet.kind == SPE_EVENTS) {
        record->is_retired = (packet.payload & (EVENT_RETIRED | EVENT_EXCEPTION)) == EVENT_RETIRED;
        record->is_not_taken = packet.payload & EVENT_NOT_TAKEN;
        record->is_mispredicted = packet.payload & EVENT_MISPREDICTED;
    } else if (packet.kind == SPE_TIMESTAMP) {
        record->ticks = packet.payload;
    }
}

static void count_record(const struct event_sink *sink, bool is_damaged)
{
    event_emit_counter(sink, COUNTER_SPE_RECORDS, 1);
    if (is_damaged)
        event_emit_counter(sink, COUNTER_SPE_DAMAGED, 1);
}

bool spe_next_record(struct spe_stream *stream, struct spe_record *record,
                     const struct event_sink *sink)
{
    *record = (struct spe_record){0};
    bool has_begun = false, is_damaged = false;
    while (cursor_left(&stream->in)) {
        struct spe_packet packet = spe_next_packet(stream);
        // The instruction's address comes first, so a record before it was left unfinished.
        if (packet.kind == SPE_ADDRESS && packet.index == ADDRESS_OF_INSTRUCTION) {
            if (has_begun)
                count_record(sink, true);
            *record = (struct spe_record){.pc = code_address(packet.payload)};
            is_damaged = false;
        }
        has_begun |= packet.kind != SPE_PADDING;
        is_damaged |= packet.kind == SPE_BAD;
        apply_packet(record, packet);
        if (packet.kind != SPE_END && packet.kind != SPE_TIMESTAMP)
            continue;
        count_record(sink, is_damaged || !record->pc.v);
        if (!is_damaged && record->pc.v)
            return true;
        *record = (struct spe_record){0};
        has_begun = is_damaged = false;
    }
    if (has_begun)
        count_record(sink, true);
    return false;
}

void spe_record_emit(const struct spe_record *record, pid_t process, uint64_t time, bool plain,
                     const struct event_sink *sink)
{
    if (!record->is_branch && !plain) {
        event_emit_counter(sink, COUNTER_SPE_NO_BRANCH, 1);
        return;
    }
    struct branch stack[] = {
        {record->pc,
         {record->is_not_taken ? record->pc.v + INSTRUCTION_BYTES : record->target.v},
         (record->is_mispredicted ? BRANCH_MISPREDICTED : 0) |
             (record->is_not_taken ? BRANCH_NOT_TAKEN : 0) |
             (record->is_retired ? 0 : BRANCH_WRONG_PATH)},
        {.to = record->previous_target}};
    size_t count = plain ? 0 : 1 + (record->previous_target.v != 0);
    event_emit(sink, &(struct event){
                         .kind = EVENT_SAMPLE,
                         .pid = process,
                         .time = time,
                         .sample = {record->thread, record->pc, !plain, count, .branches = stack}});
}
