#include "aggregator/formats/piece.h"

#include "aggregator/formats/raw.h"
#include "aggregator/model/build_id.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/labels.h"

#include <fcntl.h>
#include <zlib.h>

enum {
    VERSION = 1,
    HEADING_BYTES = 28,
    PIECE_LIMIT = 1 << 26, // in one file
};

#define LATEST_TIME (UINT64_C(1) << 40)

static int compare_hashes(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void put_provenance(byte_buffer *out, const struct provenance *provenance)
{
    const uint64_t numbers[] = {provenance->pieces, provenance->start, provenance->end,
                                provenance->recorded_ms, provenance->hosts.count};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        put_number(out, numbers[i]);
    AUTO_VECTOR VECTOR(uint64_t) hosts = {0};
    u64_map_each (host, &provenance->hosts)
        vector_push(&hosts, host->key);
    vector_sort(&hosts, compare_hashes);
    vector_each (host, &hosts)
        put_bytes(out, host, sizeof *host);
}

static void put_part(byte_buffer *out, const struct piece_part *part)
{
    put_provenance(out, &part->provenance);
    put_number(out, part->labels.count);
    vector_each (label, &part->labels)
        put_string(out, *label);
    const struct binary *binary =
        part->profile.binaries.count ? part->profile.binaries.items[0] : NULL;
    put_string(out, binary ? binary->id.build_id : "");
    put_number(out, binary ? binary->paths.count : 0);
    for (size_t i = 0; binary && i < binary->paths.count; i++)
        put_string(out, basename(binary->paths.items[i]));
    AUTO_VECTOR byte_buffer counts = {0};
    raw_encode(&counts, &part->profile);
    put_number(out, counts.count);
    put_bytes(out, counts.items, counts.count);
}

void piece_encode(byte_buffer *out, const struct piece_file *file)
{
    const struct provenance *all = &file->parts.items[0].provenance;
    put_bytes(out, PIECE_MAGIC, strlen(PIECE_MAGIC));
    put_bytes(out, &(uint32_t){VERSION}, sizeof(uint32_t));
    put_bytes(out, &(struct piece_heading){all->start, all->pieces}, sizeof(struct piece_heading));
    put_number(out, file->runs.count);
    vector_each (run, &file->runs) {
        put_bytes(out, &run->stream, sizeof run->stream);
        put_number(out, run->first);
        put_number(out, run->count);
    }
    put_number(out, file->parts.count);
    vector_each (part, &file->parts)
        put_part(out, part);
    put_bytes(out, &(uint32_t){(uint32_t)crc32_z(0, out->items, out->count)}, sizeof(uint32_t));
}

static void part_clear(struct piece_part *part)
{
    string_list_free(&part->labels);
    provenance_clear(&part->provenance);
    profile_clear(&part->profile);
}

static void get_provenance(struct cursor *in, struct provenance *provenance)
{
    provenance->pieces = cursor_uleb(in);
    provenance->start = cursor_uleb(in);
    provenance->end = cursor_uleb(in);
    provenance->recorded_ms = cursor_uleb(in);
    in->failed |=
        !provenance->pieces || provenance->start > provenance->end || provenance->end > LATEST_TIME;
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--)
        u64_map_insert(&provenance->hosts, cursor_u64(in));
}

// Reads the build ID and the names of a part's binary.
static bool is_wanted_binary(struct cursor *in, const struct piece_filter *filter)
{
    const char *build_id = cursor_string(in);
    bool is_wanted = !filter->names.count && !filter->build_ids.count;
    vector_each (wanted, &filter->build_ids)
        is_wanted |= !in->failed && (build_id_matches(build_id, *wanted) ||
                                     build_id_is_flipped(build_id, *wanted));
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
        const char *name = cursor_string(in);
        vector_each (wanted, &filter->names)
            is_wanted |= !in->failed && strcmp(name, *wanted) == 0;
    }
    return is_wanted;
}

static bool is_wanted_part(const struct piece_part *part, const struct piece_filter *filter)
{
    return part->provenance.end > filter->since &&
           (!filter->until || part->provenance.start < filter->until) &&
           labels_match(&part->labels, &filter->labels);
}

static struct error *get_part(struct cursor *in, const struct piece_filter *filter,
                              struct piece_file *file)
{
    AUTO(part_clear) struct piece_part part = {0};
    get_provenance(in, &part.provenance);
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
        const char *label = cursor_string(in);
        in->failed |= !label || !strchr(label, '=');
        if (!in->failed)
            vector_push(&part.labels, xstrdup(label));
    }
    bool is_first = !file->parts.count;
    bool is_wanted = is_wanted_binary(in, filter) && is_wanted_part(&part, filter);
    uint64_t size = cursor_uleb(in);
    const void *counts = cursor_take(in, size, 1);
    if (in->failed || !(is_first || is_wanted))
        return NULL;
    TRY(raw_parse(counts, size, &part.profile));
    in->failed |= part.profile.binaries.count != !is_first;
    vector_push(&file->parts, part);
    part = (struct piece_part){0};
    return NULL;
}

static struct error *parse(const char *bytes, size_t size, const struct piece_filter *filter,
                           struct piece_file *file)
{
    struct cursor in = cursor_over(bytes, size);
    const void *magic = cursor_take(&in, 1, strlen(PIECE_MAGIC));
    if (!magic || memcmp(magic, PIECE_MAGIC, strlen(PIECE_MAGIC)) != 0)
        return error_new(size ? "it is not a piece" : "it is empty");
    uint32_t version = cursor_u32(&in), checksum;
    if (version > VERSION)
        return error_new("it has format version %u and this p2b reads up to %d; use a newer p2b",
                         version, VERSION);
    uint64_t start = cursor_u64(&in), pieces = cursor_u64(&in);
    if (in.failed || cursor_left(&in) < sizeof checksum)
        return error_new("it is cut short");
    in.end -= sizeof checksum;
    memcpy(&checksum, in.end, sizeof checksum);
    if (checksum != crc32_z(0, (const uint8_t *)bytes, size - sizeof checksum))
        return error_new("it is damaged or cut short (wrong checksum)");
    uint64_t room = PIECE_LIMIT;
    for (uint64_t left = cursor_uleb(&in); left && !in.failed; left--) {
        struct piece_run run = {.stream = cursor_u64(&in)};
        run.first = cursor_uleb(&in);
        run.count = cursor_uleb(&in);
        in.failed |= !run.count || run.count > room || run.first > INT64_MAX;
        room -= run.count;
        vector_push(&file->runs, run);
    }
    for (uint64_t left = cursor_uleb(&in); left && !in.failed; left--)
        TRY(get_part(&in, filter, file));
    if (in.failed || cursor_left(&in) || !file->runs.count || !file->parts.count ||
        start != file->parts.items[0].provenance.start || pieces != PIECE_LIMIT - room ||
        pieces != file->parts.items[0].provenance.pieces)
        return error_new("it is malformed near byte %td", in.at - (const uint8_t *)bytes);
    return NULL;
}

struct error *piece_read(const char *path, const struct piece_filter *filter,
                         struct piece_file *file)
{
    AUTO_CLOSE int fd = -1;
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    TRY(file_open_regular(AT_FDCWD, path, &fd));
    TRY(file_read_all(fd, RAW_SIZE_LIMIT, &bytes, &size));
    return parse(bytes, size, filter, file);
}

bool piece_read_heading(const char *path, struct piece_heading *heading)
{
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = file_open_regular(AT_FDCWD, path, &fd);
    char bytes[HEADING_BYTES];
    if (error || !file_read_at(fd, 0, bytes, sizeof bytes) ||
        memcmp(bytes, PIECE_MAGIC, strlen(PIECE_MAGIC)) != 0)
        return false;
    memcpy(heading, bytes + sizeof bytes - sizeof *heading, sizeof *heading);
    return true;
}

void piece_file_clear(struct piece_file *file)
{
    vector_each (part, &file->parts)
        part_clear(part);
    vector_free(&file->parts);
    vector_free(&file->runs);
}

void piece_filter_deinit(struct piece_filter *filter)
{
    string_list_free(&filter->labels);
    string_list_free(&filter->names);
    string_list_free(&filter->build_ids);
}
