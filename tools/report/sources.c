#include "tools/report/sources.h"

#include "aggregator/formats/json.h"
#include "base/file.h"

#include <fcntl.h>

enum {
    FILE_LIMIT = 16 << 20, // SQLite's amalgamation is half of this
    TOTAL_LIMIT = 128 << 20,
    LINE_WIDTH = 200,
    TAB_WIDTH = 4,
};

struct source_file {
    const char *path;
    uint32_t id;
    bool is_read, is_stale;
    char *text;
    VECTOR(uint32_t) line_starts;
};

void sources_init(struct sources *sources, const struct elf_image *image,
                  const string_list *debug_directories, bool with_text)
{
    *sources = (struct sources){.with_text = with_text, .built = image->status.st_mtime};
    AUTO_ERROR struct error *error = debug_info_open(image, debug_directories, &sources->info);
    if (error)
        sources->problem = TAKE(error->message);
}

void sources_deinit(struct sources *sources)
{
    u64_map_each (slot, &sources->by_name) {
        struct source_file *file = slot->pointer;
        free(file->text);
        vector_free(&file->line_starts);
        free(file);
    }
    u64_map_clear(&sources->by_name);
    u64_map_clear(&sources->by_address);
    debug_info_close(sources->info);
    free(sources->problem);
}

static struct source_file *file_named(struct sources *sources, const char *path)
{
    struct u64_slot *slot = u64_map_insert(&sources->by_name, hash_text(path));
    if (!slot->pointer) {
        struct source_file *file = xcalloc(1, sizeof *file);
        *file = (struct source_file){path, .id = (uint32_t)sources->by_name.count};
        slot->pointer = file;
    }
    return slot->pointer;
}

struct source_line sources_find(struct sources *sources, link_addr address)
{
    uint32_t number = 0;
    const char *path = sources->info ? debug_info_line(sources->info, address, &number) : NULL;
    if (!path)
        return (struct source_line){0};
    struct u64_slot *slot = u64_map_insert(&sources->by_address, (uintptr_t)path);
    slot->pointer = slot->pointer ?: file_named(sources, path);
    return (struct source_line){slot->pointer, number};
}

uint64_t source_line_key(struct source_line line)
{
    return (uint64_t)line.file->id << 32 | line.number;
}

// Only the stated size is read, so the files of /proc, which state none and may block, are empty.
static void read_file(struct sources *sources, struct source_file *file)
{
    file->is_read = true;
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = file_open_regular(AT_FDCWD, file->path, &fd);
    struct stat status;
    if (error || fstat(fd, &status) < 0 || !status.st_size || status.st_size > FILE_LIMIT)
        return;
    size_t size = (size_t)status.st_size;
    if (sources->bytes_read + size > TOTAL_LIMIT)
        return;
    sources->bytes_read += size;
    file->text = xcalloc(size + 1, 1);
    if (!file_read_at(fd, 0, file->text, size) || strlen(file->text) != size)
        return;
    file->is_stale = status.st_mtime > sources->built;
    for (uint32_t at = 0; at < size; at += (uint32_t)strcspn(file->text + at, "\n") + 1)
        vector_push(&file->line_starts, at);
}

static json_t *text_of(const struct source_file *file, uint32_t number)
{
    if (!number || number > file->line_starts.count)
        return json_null();
    char line[LINE_WIDTH + TAB_WIDTH];
    size_t length = 0;
    for (const char *at = file->text + file->line_starts.items[number - 1];
         *at && *at != '\n' && *at != '\r' && length < LINE_WIDTH; at++) {
        if (*at == '\t') {
            size_t spaces = TAB_WIDTH - length % TAB_WIDTH;
            memset(line + length, ' ', spaces);
            length += spaces;
        } else {
            line[length++] = *at;
        }
    }
    line[length] = '\0';
    return json_text(line);
}

json_t *sources_describe(struct sources *sources, struct source_line line)
{
    if (sources->with_text && !line.file->is_read)
        read_file(sources, line.file);
    return json_pack("{so so so so*}", "file", json_text(line.file->path), "line",
                     json_count(line.number), "text", text_of(line.file, line.number), "stale",
                     line.file->is_stale ? json_true() : NULL);
}
