#include "collector/fleet/compact.h"

#include "base/labels.h"
#include "base/output_file.h"
#include "base/text.h"
#include "collector/fleet/ledger.h"
#include "collector/fleet/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>

enum {
    SECONDS_A_DAY = 86400
};

struct found {
    char *path;
    uint64_t day, pieces;
    bool is_covered; // by the day's sum
};

struct day_sum {
    struct piece_file file;
    struct u64_map ledger;
    struct u64_map parts; // hash of a binary and its labels -> index + 1
};

static void day_sum_deinit(struct day_sum *sum)
{
    piece_file_clear(&sum->file);
    u64_map_clear(&sum->ledger);
    u64_map_clear(&sum->parts);
}

// As a new string; empty for the part that has the counters, so that it sorts first.
static char *identity_of(const struct piece_part *part)
{
    if (!part->profile.binaries.count)
        return xstrdup("");
    AUTO_FREE char *tag = binary_id_tag(&part->profile.binaries.items[0]->id),
                   *labels = text_join(&part->labels, "\n");
    return xasprintf("%s\n%s", tag, labels);
}

static void add_part(struct day_sum *sum, struct piece_part *part)
{
    labels_remove(&part->labels, HOST_LABEL);
    AUTO_FREE char *identity = identity_of(part);
    uint64_t *number = &u64_map_insert(&sum->parts, hash_text(identity))->count;
    if (!*number) {
        vector_push(&sum->file.parts, (struct piece_part){0});
        *number = sum->file.parts.count;
        labels_add(&sum->file.parts.items[*number - 1].labels, &part->labels);
    }
    struct piece_part *into = &sum->file.parts.items[*number - 1];
    provenance_add(&into->provenance, &part->provenance);
    profile_absorb(&into->profile, &part->profile);
}

static void add_file(struct day_sum *sum, struct found *found, string_list *warnings)
{
    AUTO(piece_file_clear) struct piece_file file = {0};
    AUTO_ERROR struct error *error = piece_read(found->path, &(struct piece_filter){0}, &file);
    enum ledger_verdict verdict = error ? LEDGER_PARTLY_KNOWN : ledger_enter(&sum->ledger, &file);
    found->is_covered = verdict != LEDGER_PARTLY_KNOWN;
    if (!found->is_covered)
        vector_push(warnings, xasprintf("%s stays as it is: %s", found->path,
                                        error ? error->message : LEDGER_OVERLAP));
    if (verdict != LEDGER_NEW)
        return;
    vector_each (run, &file.runs)
        vector_push(&sum->file.runs, *run);
    vector_each (part, &file.parts)
        add_part(sum, part);
}

static int compare_runs(const void *left, const void *right)
{
    const struct piece_run *a = left, *b = right;
    return COMPARE(a->stream, b->stream) ?: COMPARE(a->first, b->first);
}

static int compare_parts(const void *left, const void *right)
{
    AUTO_FREE char *a = identity_of(left), *b = identity_of(right);
    return strcmp(a, b);
}

// The same pieces give the same name and the same bytes. Returns a digest of which they are.
static uint64_t put_in_order(struct piece_file *file)
{
    vector_sort(&file->parts, compare_parts);
    vector_sort(&file->runs, compare_runs);
    size_t kept = 0;
    vector_each (run, &file->runs) {
        struct piece_run *last = kept ? &file->runs.items[kept - 1] : NULL;
        if (last && last->stream == run->stream && last->first + last->count == run->first)
            last->count += run->count;
        else
            file->runs.items[kept++] = *run;
    }
    file->runs.count = kept;
    uint64_t digest = 0;
    vector_each (run, &file->runs)
        digest = hash_u64(hash_u64(hash_u64(digest + run->stream) + run->first) + run->count);
    return digest;
}

static struct error *write_sum(const char *path, int directory, const struct piece_file *sum)
{
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    AUTO_VECTOR byte_buffer bytes = {0};
    piece_encode(&bytes, sum);
    fwrite(bytes.items, 1, bytes.count, file.stream);
    TRY(output_file_finish(&file, true));
    TRY(output_file_commit(&file));
    return fsync(directory) < 0 ? error_errno(errno, "cannot write %s", path) : NULL;
}

static struct error *compact_day(const char *directory, int fd, struct found *first,
                                 const struct found *end, struct compaction *compaction)
{
    AUTO(day_sum_deinit) struct day_sum sum = {0};
    size_t covered = 0;
    const struct found *only = NULL;
    for (struct found *found = first; found < end; found++) {
        add_file(&sum, found, &compaction->warnings);
        covered += found->is_covered;
        only = found->is_covered ? found : only;
    }
    if (!covered || (covered == 1 && tree_is_compacted(only->path)))
        return NULL;
    char day[32];
    strftime(day, sizeof day, "%Y%m%d", gmtime(&(time_t){(time_t)first->day * SECONDS_A_DAY}));
    AUTO_FREE char *path =
        xasprintf("%s/%s-%016" PRIx64 COMPACTED_EXTENSION, directory, day, put_in_order(&sum.file));
    TRY(write_sum(path, fd, &sum.file));
    compaction->written++;
    for (const struct found *found = first; found < end; found++) {
        if (!found->is_covered || strcmp(found->path, path) == 0)
            continue;
        if (unlink(found->path) < 0)
            return error_errno(errno, "cannot remove %s, which is now also in %s", found->path,
                               path);
        compaction->removed++;
    }
    return NULL;
}

// A later compaction holds all of an earlier one, so the largest go first.
static int compare_found(const void *left, const void *right)
{
    const struct found *a = left, *b = right;
    return COMPARE(a->day, b->day) ?: COMPARE(b->pieces, a->pieces) ?: strcmp(a->path, b->path);
}

struct error *compact_pieces(const char *directory, struct compaction *compaction)
{
    AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot compact %s", directory);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_new("%s is being compacted already; wait for that to end", directory);
    AUTO(tree_walk_deinit)
    struct tree_walk walk = {.roots = &(string_list){(char **)&directory, 1, 1}};
    AUTO_VECTOR VECTOR(struct found) files = {0};
    for (char *path; (path = tree_next(&walk));) {
        struct piece_heading heading = {0};
        piece_read_heading(path, &heading);
        vector_push(&files,
                    (struct found){path, heading.start / SECONDS_A_DAY, heading.pieces, false});
    }
    vector_each (message, &walk.unreadable)
        vector_push(&compaction->warnings, xstrdup(*message));
    vector_sort(&files, compare_found);
    struct error *error = NULL;
    for (size_t first = 0, end = 0; first < files.count && !error; first = end) {
        while (end < files.count && files.items[end].day == files.items[first].day)
            end++;
        error = compact_day(directory, fd, files.items + first, files.items + end, compaction);
    }
    vector_each (found, &files)
        free(found->path);
    return error;
}
