#include "collector/recordings/perf_data.h"

#include "collector/recordings/event_choice.h"
#include "collector/recordings/perf_spe.h"
#include "collector/recordings/perf_stream.h"
#include "collector/recordings/time_order.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>

struct part {
    struct input own_input;
    struct perf_stream stream;
    uint64_t time; // of its latest record
    bool ended;
};

struct perf_reader {
    struct reading *reading;
    struct event_sink sink;
    struct perf_header header;
    VECTOR(struct part *) parts;
    struct time_order order;
    struct perf_spe spe;
    size_t events_considered;
    bool had_loss;
};

static void perf_reader_deinit(struct perf_reader *reader)
{
    vector_each (part, &reader->parts) {
        perf_stream_deinit(&(*part)->stream);
        input_close(&(*part)->own_input);
        free(*part);
    }
    vector_free(&reader->parts);
    time_order_deinit(&reader->order);
    perf_spe_deinit(&reader->spe);
    perf_header_deinit(&reader->header);
}

static void deliver(void *context, const struct perf_event_header *record, uint64_t time,
                    uint32_t event)
{
    struct perf_reader *reader = context;
    const struct record_layout *layout = &reader->header.events.items[event].layout;
    if (reader->spe.is_present &&
        perf_spe_deliver(&reader->spe, record, record_stamp_of(layout, record)))
        return;
    reader->had_loss |= record->type == PERF_RECORD_LOST;
    // Ignore exits after a loss, as a missing fork would make the process seem to end early; and
    // with an SPE trace that has no timestamps, whose records come after all exits.
    if (record->type == PERF_RECORD_EXIT && (reader->had_loss || reader->spe.is_timeless))
        return;
    bool maps = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    if (maps && time && time < reader->order.delivered_until)
        event_emit_counter(&reader->sink, COUNTER_OUT_OF_ORDER, 1);
    record_emit(layout, record, time, &reader->sink);
}

static struct rate rate_of(const struct recorded_event *event)
{
    uint64_t period = event->attr.sample_period;
    if (event->attr.freq)
        return period && !event->is_spe ? rate_of_frequency(period) : (struct rate){0};
    // No real event can be sampled each time, so the writer did not know.
    if (period <= 1)
        return (struct rate){0};
    return event->is_spe ? (struct rate){RATE_OPERATIONS, (double)period}
                         : rate_of_event(event->name, (double)period);
}

static struct error *choose_event(struct perf_reader *reader)
{
    struct reading *reading = reader->reading;
    if (reader->events_considered && reader->events_considered == reader->header.events.count)
        return NULL;
    reader->events_considered = reader->header.events.count;
    const char *wanted = reading->options->event;
    vector_each (event, &reader->header.events) {
        event->is_spe = reader->spe.is_present && event->attr.type == reader->spe.pmu_type;
        if (event->is_spe && reading->options->needs_spe)
            wanted = wanted ?: event->name;
    }
    TRY(event_choose(&reader->header, wanted, reading->options->plain));
    vector_each (event, &reader->header.events) {
        if (event->chosen && !reading->event) {
            reading->event = xstrdup(event->name);
            reading->rate = rate_of(event);
        }
        if (event->is_spe)
            reader->spe.is_left_out = !event->chosen;
    }
    return NULL;
}

static struct error *take_kernel_record(struct perf_reader *reader, struct part *part,
                                        const struct perf_event_header *record)
{
    const struct recorded_event *event = perf_header_event_of(&reader->header, record);
    if (!event)
        return error_new("it has records before any description of an event");
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (is_sample)
        TRY(choose_event(reader));
    bool of_guest = record_is_of_guest(record);
    if (is_sample && (!event->chosen || of_guest))
        event_emit_counter(&reader->sink, of_guest ? COUNTER_GUEST_SAMPLES : COUNTER_OTHER_EVENTS,
                           1);
    if (of_guest || (is_sample && !event->chosen))
        return NULL;
    uint32_t index = (uint32_t)(event - reader->header.events.items);
    uint64_t time = record_stamp_of(&event->layout, record).time;
    // Records that perf synthesized at the start have no time; in some old recordings none has.
    if (!time || time == UINT64_MAX) {
        deliver(reader, record, 0, index);
        return NULL;
    }
    part->time = time;
    time_order_add(&reader->order, record, time, index);
    return NULL;
}

static struct error *take_record(struct perf_reader *reader, struct part *part,
                                 const struct perf_event_header *record)
{
    if (record->type && record->type <= PERF_LAST_KERNEL_RECORD)
        return take_kernel_record(reader, part, record);
    if (record->type < PERF_USER_ATTR || record->type > PERF_LAST_USER_RECORD)
        event_emit_counter(&reader->sink, COUNTER_UNKNOWN, 1);
    struct cursor payload = {0};
    if (record->type == PERF_USER_AUXTRACE && reader->spe.is_present &&
        reader->header.events.count) {
        TRY(choose_event(reader));
        payload = perf_stream_payload(&part->stream, &record);
    }
    perf_spe_add(&reader->spe, record, payload);
    // A round says nothing of the other files, or of traces.
    if (record->type == PERF_USER_FINISHED_ROUND && reader->parts.count == 1 &&
        !reader->spe.is_present)
        time_order_end_round(&reader->order);
    return perf_header_add_record(&reader->header, record);
}

// The unfinished file that is furthest behind. The first wins ties: it has the initial mappings.
static struct part *part_behind(const struct perf_reader *reader)
{
    struct part *behind = NULL;
    vector_each (part, &reader->parts) {
        if (!(*part)->ended && (!behind || (*part)->time < behind->time))
            behind = *part;
    }
    return behind;
}

static int is_part(const struct dirent *entry)
{
    return fnmatch("data.+([0-9])", entry->d_name, FNM_EXTMATCH) == 0;
}

static struct error *open_parts(struct perf_reader *reader, struct input *input,
                                const char *directory)
{
    const struct perf_header *header = &reader->header;
    struct part *part = xcalloc(1, sizeof *part);
    const struct perf_section *data = &header->file.data;
    bool has_size = !header->is_pipe && data->size;
    part->stream = (struct perf_stream){.input = input,
                                        .end = has_size ? data->offset + data->size : UINT64_MAX};
    vector_push(&reader->parts, part);
    AUTO_FREE struct dirent **names = NULL;
    int count = directory ? scandir(directory, &names, is_part, versionsort) : 0;
    struct error *error = NULL;
    for (int i = 0; i < count; free(names[i++])) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, names[i]->d_name);
        part = xcalloc(1, sizeof *part);
        vector_push(&reader->parts, part);
        part->stream = (struct perf_stream){.input = &part->own_input, .end = UINT64_MAX};
        error = error_first(
            error, error_prefix(input_open(&part->own_input, path), "%s: ", names[i]->d_name));
        if (i == count - 1 && strtol(names[i]->d_name + strlen("data."), NULL, 10) != i)
            vector_push(
                &reader->reading->warnings,
                xasprintf("files before %s are missing; the others were read", names[i]->d_name));
    }
    return error;
}

static struct error *check_ends(struct perf_reader *reader)
{
    const struct perf_header *header = &reader->header;
    char *warning = NULL;
    vector_each (slot, &reader->parts) {
        const struct perf_stream *stream = &(*slot)->stream;
        if (stream->input->failure)
            return error_errno(stream->input->failure, "cannot read it");
        if (stream->trouble && !warning)
            warning = xasprintf("it %s near byte %" PRIu64 "; what comes before was read",
                                stream->trouble, stream->input->position);
    }
    if (!warning && !header->is_pipe && !header->file.data.size)
        warning = xstrdup("it is cut short, as perf did not finish it; what is there was read");
    if (warning) {
        vector_push(&reader->reading->warnings, warning);
        event_emit_counter(&reader->sink, COUNTER_CUT_SHORT, 1);
    }
    return NULL;
}

struct error *perf_data_read(struct reading *reading, struct input *input, const char *directory)
{
    AUTO(perf_reader_deinit)
    struct perf_reader reader = {.reading = reading, .sink = reading_sink(reading)};
    reader.order = (struct time_order){.deliver = deliver, .context = &reader};
    reader.spe = (struct perf_spe){&reader.order, &reader.sink, .plain = reading->options->plain};
    TRY(perf_header_read(&reader.header, input));
    if (input->seekable)
        perf_header_read_features(&reader.header, input);
    TRY(open_parts(&reader, input, directory));
    // A pipe is read to its end even past --max-samples: the build IDs come last, and the writer
    // must not get SIGPIPE.
    for (struct part *part;
         (part = part_behind(&reader)) && !reading->counting.is_too_large &&
         !(input->seekable && !reader.header.is_pipe && reading_has_enough(reading));) {
        const struct perf_event_header *record = perf_stream_next(&part->stream);
        part->ended = !record;
        if (record)
            TRY(take_record(&reader, part, record));
    }
    time_order_flush(&reader.order);
    if (!input->seekable)
        perf_header_read_features(&reader.header, input);
    if (!reader.events_considered)
        TRY(choose_event(&reader));
    if (reading->options->needs_spe && !reader.spe.is_present)
        return error_new("it holds no Arm SPE trace; record with -e "
                         "arm_spe/branch_filter=1,ts_enable=1/u, or drop --spe");
    if (reader.spe.is_timeless)
        vector_push(
            &reading->warnings,
            xstrdup("its SPE records have no times, so those from before an exec or a dlclose "
                    "may be misplaced; record with ts_enable=1"));
    TRY(check_ends(&reader));
    TRY(reading_check_stacks(reading));
    // This ends the address spaces, which point at binaries that may now be merged.
    aggregator_finish(&reading->counting.aggregator);
    perf_header_identify(&reader.header, &reading->profile);
    counter_set *counters = &reading->profile.counters;
    if (reader.header.cpu && *reader.header.cpu && counters_get(counters, COUNTER_BRANCHES_SEEN)) {
        AUTO_FREE char *name = counters_name_of_hardware(reader.header.cpu);
        counters_add(counters, name, 1);
    }
    return NULL;
}
