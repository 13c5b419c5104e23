#include "aggregator/export/spool.h"

#include "base/output_file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <time.h>

#define UNFINISHED_PREFIX ".p2b-unfinished-"

enum {
    ABANDONED_AFTER_SECONDS = 3600
};

struct error *spool_open(struct spool *spool, const char *path, uint64_t limit)
{
    *spool = (struct spool){path, -1, limit};
    if (output_is_planted(path))
        return error_new("%s is another user's link; name the directory itself", path);
    if ((mkdir(path, 0777) < 0 && errno != EEXIST) ||
        (spool->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        faccessat(spool->directory, ".", W_OK, AT_EACCESS) < 0)
        return error_errno(errno, "cannot use %s as the spool", path);
    return NULL;
}

void spool_close(struct spool *spool)
{
    cleanup_close(&spool->directory);
}

struct waiting_piece {
    char *name;
    uint64_t bytes;
};

// Their names start with their times.
static int oldest_first(const void *left, const void *right)
{
    return strcmp(((const struct waiting_piece *)left)->name,
                  ((const struct waiting_piece *)right)->name);
}

struct spool_contents spool_trim(const struct spool *spool, uint64_t room)
{
    struct spool_contents contents = {0};
    AUTO_VECTOR VECTOR(struct waiting_piece) pieces = {0};
    int directory = openat(spool->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = directory < 0 ? NULL : fdopendir(directory);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        struct stat status;
        if (fstatat(spool->directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (text_starts_with(name, UNFINISHED_PREFIX)) {
            if (time(NULL) - status.st_mtime > ABANDONED_AFTER_SECONDS)
                unlinkat(spool->directory, name, 0);
        } else if (strcmp(strrchr(name, '.') ?: "", PIECE_EXTENSION) == 0) {
            vector_push(&pieces, (struct waiting_piece){xstrdup(name), (uint64_t)status.st_size});
            contents.bytes += (uint64_t)status.st_size;
        }
    }
    if (entries)
        closedir(entries);
    vector_sort(&pieces, oldest_first);
    vector_each (piece, &pieces) {
        if (contents.bytes + room > spool->limit) {
            // If it has just been taken away, it is not lost.
            contents.dropped += unlinkat(spool->directory, piece->name, 0) == 0;
            contents.bytes -= piece->bytes;
        } else {
            contents.pieces++;
        }
        free(piece->name);
    }
    return contents;
}

struct error *spool_add(const struct spool *spool, const struct piece_file *piece,
                        struct spool_contents *contents)
{
    AUTO_VECTOR byte_buffer bytes = {0};
    piece_encode(&bytes, piece);
    bool can_fit = bytes.count <= spool->limit;
    *contents = spool_trim(spool, can_fit ? bytes.count : 0);
    if (!can_fit)
        return error_new("a piece of %zu bytes is larger than the spool; raise --spool-limit",
                         bytes.count);
    char start[32];
    strftime(start, sizeof start, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){(time_t)piece->parts.items[0].provenance.start}, &(struct tm){0}));
    const struct piece_run *run = piece->runs.items;
    AUTO_FREE char *name =
        xasprintf("%s-%016" PRIx64 "-%06" PRIu64 PIECE_EXTENSION, start, run->stream, run->first);
    AUTO_FREE char *temporary = xasprintf(UNFINISHED_PREFIX "%d-%" PRIx64, getpid(), run->stream),
                   *path = xasprintf("%s/%s", spool->path, name);
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open_at(&file, spool->directory, temporary, name, path));
    fwrite(bytes.items, 1, bytes.count, file.stream);
    TRY(output_file_finish(&file, true));
    TRY(output_file_commit(&file));
    contents->pieces++;
    contents->bytes += bytes.count;
    return NULL;
}
