#include "collector/perf_writer/perf_writer.h"

#include "collector/perf/events/records.h"
#include "collector/recordings/perf_format.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

enum {
    ROUND_BYTES = 128 << 10, // so that a reader need hold little
};

// The oldest attr that has all we use, so that an old perf reads it.
struct preamble {
    struct perf_file_header header;
    char attr[PERF_ATTR_SIZE_VER3];
    struct perf_section ids;
};

struct error *perf_writer_open(struct perf_writer *writer, const char *path)
{
    TRY(output_file_open(&writer->file, path));
    writer->file.keeps_old = true;
    __fsetlocking(writer->file.stream, FSETLOCKING_BYCALLER);
    if (fseek(writer->file.stream, sizeof(struct preamble), SEEK_SET) < 0)
        return error_new("%s cannot take a perf.data, whose header is written last; name a file",
                         path);
    vector_push(&writer->record, 0);
    return resampler_open(&writer->resampler, writer->file.temporary);
}

static void put(struct perf_writer *writer, uint64_t word)
{
    vector_push(&writer->record, word);
}

static void put_pair(struct perf_writer *writer, uint32_t low, uint32_t high)
{
    put(writer, (uint64_t)high << 32 | low);
}

// Pads with zeros to a whole word.
static void put_bytes(struct perf_writer *writer, const void *bytes, size_t size)
{
    size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t), at = writer->record.count;
    if (!words)
        return;
    vector_reserve(&writer->record, at + words);
    writer->record.items[at + words - 1] = 0;
    memcpy(writer->record.items + at, bytes, size);
    writer->record.count += words;
}

static void put_text(struct perf_writer *writer, const char *text)
{
    AUTO_FREE char *bounded = xstrndup(text, PATH_MAX);
    put_bytes(writer, bounded, strlen(bounded) + 1);
}

static void end_round(struct perf_writer *writer)
{
    struct perf_event_header header = {PERF_USER_FINISHED_ROUND, 0, sizeof header};
    fwrite(&header, sizeof header, 1, writer->file.stream);
    writer->round_ended_at = writer->written += header.size;
}

static void write_to_file(void *context, const struct perf_event_header *record)
{
    struct perf_writer *writer = context;
    fwrite(record, record->size, 1, writer->file.stream);
    writer->written += record->size;
    if (writer->written - writer->round_ended_at >= ROUND_BYTES)
        end_round(writer);
}

// Writes out the record that has been built. `weight` and `branches` are as for resampler_add().
static void write_weighted(struct perf_writer *writer, uint32_t type, uint16_t misc,
                           uint32_t weight, size_t branches)
{
    struct perf_event_header header = {type, misc,
                                       (uint16_t)(writer->record.count * sizeof(uint64_t))};
    const struct perf_event_header *record = memcpy(writer->record.items, &header, sizeof header);
    if (writer->contents.rate.unit == RATE_WEIGHTED)
        resampler_add(&writer->resampler, record, weight, branches);
    else
        write_to_file(writer, record);
    writer->record.count = 1;
}

static void write_record(struct perf_writer *writer, uint32_t type, uint16_t misc)
{
    write_weighted(writer, type, misc, 0, 0);
}

static void put_stamp(struct perf_writer *writer, pid_t pid, pid_t thread)
{
    put_pair(writer, (uint32_t)pid, (uint32_t)thread);
    put(writer, ++writer->time);
}

static uint16_t mode_of(run_addr address)
{
    return address.v >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

static void put_chain(struct perf_writer *writer, const struct call_chain *chain)
{
    size_t count = MIN(chain->count, PERF_WRITER_CHAIN_LIMIT);
    // The kernel's own chains start with their mode.
    bool needs_mode = count && chain->is_exact;
    put(writer, count + needs_mode);
    if (needs_mode)
        put(writer, PERF_CONTEXT_USER);
    put_bytes(writer, chain->addresses, count * sizeof *chain->addresses);
}

static void write_sample(struct perf_writer *writer, pid_t pid, const struct sample_event *sample)
{
    // The oldest part first.
    size_t end = sample->branch_count;
    do {
        size_t first = end > PERF_WRITER_DEPTH ? end - PERF_WRITER_DEPTH : 0;
        run_addr ip =
            sample->branch_count > PERF_WRITER_DEPTH ? sample->branches[first].to : sample->ip;
        put(writer, ip.v);
        put_stamp(writer, pid, sample->thread);
        if (writer->contents.call_chains)
            put_chain(writer, first ? &(struct call_chain){0} : &sample->chain);
        if (writer->contents.branch_stacks) {
            put(writer, end - first);
            put_bytes(writer, end ? sample->branches + first : NULL,
                      (end - first) * sizeof(struct branch));
        }
        bool continues = sample->is_continuation || end < sample->branch_count;
        write_weighted(writer, PERF_RECORD_SAMPLE,
                       mode_of(ip) | (continues ? RECORD_MISC_CONTINUATION : 0),
                       sample->weight ?: 1, end - first);
        writer->depth = MAX(writer->depth, end - first);
        end = first;
    } while (end);
}

// Returns how many bytes there are; a longer ID is cut, as perf does.
static uint8_t parse_build_id(const char *text, uint8_t *bytes)
{
    uint8_t size = (uint8_t)MIN(strlen(text) / 2, PERF_BUILD_ID_BYTES);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return size;
}

static void write_map(struct perf_writer *writer, pid_t pid, const struct map_event *map)
{
    bool is_core = map->origin == ORIGIN_TEXT || map->origin == ORIGIN_STEXT;
    put_pair(writer, (uint32_t)pid, (uint32_t)pid);
    put(writer, map->start.v);
    put(writer, map->size);
    put(writer, is_core ? map->start.v : map->offset.v);
    if (*map->build_id) {
        uint8_t identity[4 + PERF_BUILD_ID_BYTES] = {0};
        identity[0] = parse_build_id(map->build_id, identity + 4);
        put_bytes(writer, identity, sizeof identity);
    } else {
        put_pair(writer, major(map->device), minor(map->device));
        put(writer, map->inode);
        put(writer, map->generation);
    }
    put_pair(writer, PROT_READ | PROT_EXEC, MAP_PRIVATE);
    if (is_core)
        put_text(writer,
                 map->origin == ORIGIN_TEXT ? "[kernel.kallsyms]_text" : "[kernel.kallsyms]_stext");
    else
        put_text(writer, *map->path ? map->path : "//anon");
    put_stamp(writer, pid, pid);
    write_record(writer, PERF_RECORD_MMAP2,
                 mode_of(map->start) | (*map->build_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
}

// Threads are left out, as we do not keep their ids; so are exits, which count threads.
static void write_task(struct perf_writer *writer, const struct event *event)
{
    uint32_t pid = (uint32_t)event->pid;
    if (event->kind == EVENT_EXEC) {
        put_pair(writer, pid, pid);
        put_text(writer, "program");
        put_stamp(writer, event->pid, event->pid);
        write_record(writer, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
    } else if (event->kind == EVENT_FORK && event->pid != event->parent) {
        put_pair(writer, pid, (uint32_t)event->parent);
        put_pair(writer, pid, (uint32_t)event->parent);
        put(writer, writer->time + 1);
        put_stamp(writer, event->parent, event->parent);
        write_record(writer, PERF_RECORD_FORK, 0);
    }
}

static void receive(void *context, const struct event *event)
{
    struct perf_writer *writer = context;
    event_emit(&writer->next, event);
    writer->time = MAX(writer->time, event->time);
    if (event->kind == EVENT_SAMPLE)
        write_sample(writer, event->pid, &event->sample);
    if (event->kind == EVENT_MAP && (event->pid != KERNEL_PID || event->map.origin))
        write_map(writer, event->pid, &event->map);
    write_task(writer, event);
}

struct event_sink perf_writer_sink(struct perf_writer *writer, struct perf_contents contents,
                                   struct event_sink next)
{
    writer->next = next;
    writer->contents = contents;
    return (struct event_sink){receive, writer};
}

static void write_build_id(FILE *out, const struct binary *binary, const char *path)
{
    static const char padding[64];
    bool in_kernel = binary_is_kernel_code(binary);
    if (in_kernel && binary->id.origin != ORIGIN_MODULE)
        path = "[kernel.kallsyms]";
    size_t whole = strlen(path), length = MIN(whole, PATH_MAX);
    size_t room = roundup(length + 1, sizeof padding);
    struct perf_build_id entry = {
        .header = {0,
                   PERF_MISC_BUILD_ID_SIZE |
                       (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
                   (uint16_t)(sizeof entry + room)},
        .pid = -1};
    entry.size = parse_build_id(binary->id.build_id, entry.id);
    fwrite(&entry, sizeof entry, 1, out);
    fwrite(path, 1, length, out);
    fwrite(padding, 1, room - length, out);
}

// The period that gives the file the run's true weight when it is merged with others.
static uint64_t period_in_cycles(const struct perf_writer *writer)
{
    struct worth worth = worth_at(writer->contents.rate, writer->depth);
    if (writer->contents.rate.unit == RATE_WEIGHTED)
        worth.executions = (uint64_t)llround(resampler_weight(&writer->resampler));
    return worth_as_cycles(worth, writer->depth);
}

static struct preamble preamble_for(const struct perf_writer *writer)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = PERF_ATTR_SIZE_VER3,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = period_in_cycles(writer),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       (writer->contents.branch_stacks ? PERF_SAMPLE_BRANCH_STACK : 0) |
                       (writer->contents.call_chains ? PERF_SAMPLE_CALLCHAIN : 0),
        .exclude_kernel = !writer->contents.kernel,
        .exclude_user = writer->contents.kernel,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .task = 1,
        .sample_id_all = 1,
        .branch_sample_type = writer->contents.branch_stacks ? PERF_SAMPLE_BRANCH_ANY : 0};
    struct preamble preamble = {
        .header = {.size = sizeof preamble.header,
                   .attr_size = sizeof preamble.attr + sizeof preamble.ids,
                   .attrs = {sizeof preamble.header, sizeof preamble.attr + sizeof preamble.ids},
                   .data = {sizeof preamble, writer->written},
                   .features = {1 << PERF_FEATURE_BUILD_IDS}}};
    memcpy(preamble.header.magic, PERF_MAGIC, sizeof preamble.header.magic);
    memcpy(preamble.attr, &attr, sizeof preamble.attr);
    return preamble;
}

struct error *perf_writer_finish(struct perf_writer *writer, const struct profile *profile)
{
    FILE *out = writer->file.stream;
    TRY(error_prefix(resampler_replay(&writer->resampler, write_to_file, writer),
                     "%s: ", writer->file.path));
    end_round(writer);
    struct preamble preamble = preamble_for(writer);
    long table = (long)(sizeof preamble + writer->written);
    struct perf_section ids = {.offset = (uint64_t)table + sizeof ids};
    fwrite(&ids, sizeof ids, 1, out);
    vector_each (binary, &profile->binaries) {
        for (size_t i = 0; *(*binary)->id.build_id && i < (*binary)->paths.count; i++)
            write_build_id(out, *binary, (*binary)->paths.items[i]);
    }
    ids.size = (uint64_t)ftell(out) - ids.offset;
    if (fseek(out, table, SEEK_SET) < 0 || !fwrite(&ids, sizeof ids, 1, out) ||
        fseek(out, 0, SEEK_SET) < 0)
        return error_errno(errno, "cannot write %s", writer->file.path);
    fwrite(&preamble, sizeof preamble, 1, out);
    return output_file_commit(&writer->file);
}

void perf_writer_deinit(struct perf_writer *writer)
{
    output_file_deinit(&writer->file);
    resampler_deinit(&writer->resampler);
    vector_free(&writer->record);
}
