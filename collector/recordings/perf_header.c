#include "collector/recordings/perf_header.h"

#include "base/text.h"
#include "collector/recordings/event_choice.h"

#include <sys/param.h>

enum {
    EVENT_LIMIT = 4096,
    PIPE_HEADER_SIZE = 16,
};

// Older attrs are shorter and newer ones longer; the start is the same.
static struct error *add_event(struct perf_header *header, const void *attr, size_t size,
                               struct cursor ids)
{
    if (header->events.count == EVENT_LIMIT)
        return error_new("it has more events than the limit of %d", EVENT_LIMIT);
    struct recorded_event event = {0};
    memcpy(&event.attr, attr, MIN(size, sizeof event.attr));
    event.layout = record_layout_of(&event.attr);
    event.name = event_usual_name(&event.attr);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        u64_map_insert(&header->event_by_id, cursor_u64(&ids))->count = header->events.count;
    vector_push(&header->events, event);
    return NULL;
}

static struct error *read_events(struct perf_header *header, struct input *input)
{
    const struct perf_file_header *file = &header->file;
    AUTO_FREE uint8_t *table = input_copy_at(input, file->attrs.offset, file->attrs.size);
    if (!table || file->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section))
        return error_new("its list of events is damaged or cut short");
    size_t attr_size = file->attr_size - sizeof(struct perf_section);
    struct cursor in = cursor_over(table, file->attrs.size);
    for (const uint8_t *entry; (entry = cursor_take(&in, 1, file->attr_size));) {
        struct perf_section section;
        memcpy(&section, entry + attr_size, sizeof section);
        AUTO_FREE uint8_t *ids = input_copy_at(input, section.offset, section.size);
        TRY(add_event(header, entry, attr_size, cursor_over(ids ?: entry, ids ? section.size : 0)));
    }
    return NULL;
}

struct error *perf_header_read(struct perf_header *header, struct input *input)
{
    struct perf_file_header *file = &header->file;
    size_t at_hand = MIN(input_fill(input, sizeof *file), sizeof *file);
    memcpy(file, input_bytes(input), at_hand);
    header->is_pipe = file->size == PIPE_HEADER_SIZE;
    if (at_hand < (header->is_pipe ? PIPE_HEADER_SIZE : sizeof *file))
        return error_new("it is cut short within its header");
    if (!header->is_pipe)
        TRY(read_events(header, input));
    if (!input_skip(input, header->is_pipe ? PIPE_HEADER_SIZE : file->data.offset))
        return error_new("it is cut short before its first record");
    return NULL;
}

static void add_build_ids(struct perf_header *header, struct cursor in)
{
    struct perf_build_id entry;
    for (const void *start; (start = cursor_take(&in, 1, sizeof entry));) {
        memcpy(&entry, start, sizeof entry);
        size_t room = entry.header.size - sizeof entry;
        const char *path = cursor_take(&in, 1, room);
        size_t size = entry.header.misc & PERF_MISC_BUILD_ID_SIZE ? entry.size : sizeof entry.id;
        static const uint8_t none[sizeof entry.id];
        if (path && size <= sizeof entry.id && memcmp(entry.id, none, size) != 0)
            vector_push(&header->build_ids,
                        (struct recorded_build_id){xstrndup(path, room), text_hex(entry.id, size)});
    }
}

static void name_events(struct perf_header *header, struct cursor in)
{
    uint32_t count = cursor_u32(&in), attr_size = cursor_u32(&in);
    for (size_t i = 0; i < count && i < header->events.count; i++) {
        cursor_take(&in, 1, attr_size);
        uint32_t id_count = cursor_u32(&in), room = cursor_u32(&in);
        const char *name = cursor_take(&in, 1, room);
        cursor_take(&in, id_count, sizeof(uint64_t));
        if (in.failed || !room || !*name)
            return;
        free(header->events.items[i].name);
        header->events.items[i].name = xstrndup(name, room);
    }
}

static void name_cpu(struct perf_header *header, struct cursor in)
{
    uint32_t room = cursor_u32(&in);
    const char *name = cursor_take(&in, 1, room);
    if (name && !header->cpu)
        header->cpu = xstrndup(name, room);
}

static void add_feature(struct perf_header *header, uint64_t feature, struct cursor in)
{
    if (feature == PERF_FEATURE_BUILD_IDS)
        add_build_ids(header, in);
    else if (feature == PERF_FEATURE_EVENT_NAMES)
        name_events(header, in);
    else if (feature == PERF_FEATURE_CPU_IDENTITY)
        name_cpu(header, in);
}

void perf_header_read_features(struct perf_header *header, struct input *input)
{
    static const enum perf_feature wanted[] = {PERF_FEATURE_BUILD_IDS, PERF_FEATURE_CPU_IDENTITY,
                                               PERF_FEATURE_EVENT_NAMES};
    const struct perf_file_header *file = &header->file;
    for (size_t i = 0; !header->is_pipe && file->data.size && i < COUNT_OF(wanted); i++) {
        uint64_t bit = UINT64_C(1) << wanted[i];
        uint64_t place = (uint64_t)__builtin_popcountll(file->features[0] & (bit - 1));
        AUTO_FREE struct perf_section *section = input_copy_at(
            input, file->data.offset + file->data.size + place * sizeof *section, sizeof *section);
        AUTO_FREE uint8_t *bytes = section && file->features[0] & bit
                                       ? input_copy_at(input, section->offset, section->size)
                                       : NULL;
        if (bytes)
            add_feature(header, wanted[i], cursor_over(bytes, section->size));
    }
}

struct error *perf_header_add_record(struct perf_header *header,
                                     const struct perf_event_header *record)
{
    struct cursor in = record_body(record);
    if (record->type == PERF_USER_BUILD_ID) {
        add_build_ids(header, cursor_over(record, record->size));
    } else if (record->type == PERF_USER_FEATURE) {
        uint64_t feature = cursor_u64(&in);
        add_feature(header, feature, in);
    } else if (record->type == PERF_USER_ATTR) {
        struct cursor start = in;
        size_t size = cursor_u64(&start) >> 32;
        const void *attr = cursor_take(&in, 1, size);
        if (!attr || size < PERF_ATTR_SIZE_VER0)
            return error_new("its description of an event is damaged");
        TRY(add_event(header, attr, size, in));
    }
    return NULL;
}

void perf_header_deinit(struct perf_header *header)
{
    vector_each (event, &header->events)
        free(event->name);
    vector_free(&header->events);
    u64_map_clear(&header->event_by_id);
    vector_each (entry, &header->build_ids) {
        free(entry->path);
        free(entry->id);
    }
    vector_free(&header->build_ids);
    free(header->cpu);
}

const struct recorded_event *perf_header_event_of(const struct perf_header *header,
                                                  const struct perf_event_header *record)
{
    const struct recorded_event *first = header->events.items;
    if (header->events.count < 2)
        return first;
    // perf sees to it that the id has the same place in the records of all events.
    uint64_t id = 0;
    if (!(first->layout.sample_type & PERF_SAMPLE_IDENTIFIER))
        id = record_stamp_of(&first->layout, record).id;
    else if (record->size >= sizeof *record + sizeof id)
        memcpy(&id,
               (const char *)record +
                   (record->type == PERF_RECORD_SAMPLE ? sizeof *record : record->size - sizeof id),
               sizeof id);
    const struct u64_slot *slot = u64_map_find(&header->event_by_id, id);
    return slot ? first + slot->count : first;
}

// Maps hash(path) to `pointer` while all values for the path agree, and to NULL once they differ.
// The first value is kept under hash(path) + 1.
static void note_value(struct u64_map *by_path, const char *path, uint64_t value, void *pointer)
{
    struct u64_slot *seen = u64_map_insert(by_path, hash_text(path) + 1);
    bool first = !seen->count, differs = !first && seen->count != value;
    seen->count = first ? value : seen->count;
    if (first || differs)
        u64_map_insert(by_path, hash_text(path))->pointer = differs ? NULL : pointer;
}

void perf_header_identify(const struct perf_header *header, struct profile *profile)
{
    AUTO(u64_map_clear) struct u64_map listed = {0}, single = {0};
    // perf builds its list from the mapping records, so it repeats their false build IDs.
    bool lists_false_ids = counters_get(&profile->counters, COUNTER_FALSE_BUILD_IDS);
    vector_each (entry, &header->build_ids) {
        if (lists_false_ids && record_build_id_may_be_false(entry->id))
            continue;
        bool is_kernel = text_starts_with(entry->path, "[kernel.kallsyms]");
        note_value(&listed, is_kernel ? PATH_OF_KERNEL : entry->path, hash_text(entry->id) | 1,
                   entry->id);
    }
    vector_each (binary, &profile->binaries) {
        if (!*(*binary)->id.build_id && binary_was_hit(*binary))
            note_value(&single, (*binary)->paths.items[0], (*binary)->id.inode + 1, *binary);
    }
    struct profile identified = {0};
    vector_each (slot, &profile->binaries) {
        struct binary *binary = *slot;
        const char *path = binary->paths.items[0];
        char *id = u64_map_pointer(&listed, hash_text(path));
        if (!id || *binary->id.build_id || !u64_map_pointer(&single, hash_text(path)))
            continue;
        binary_absorb(
            profile_binary(&identified,
                           &(struct binary_id){.build_id = id, .origin = binary->id.origin}, path),
            binary);
    }
    profile_absorb(profile, &identified);
}
