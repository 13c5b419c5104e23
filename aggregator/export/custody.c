#include "aggregator/export/custody.h"

#include "aggregator/formats/raw.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <zlib.h>

// -1 if there is no such file to read.
static int open_file(const struct directory *directory, const char *name, const char *suffix)
{
    AUTO_FREE char *whole = xasprintf("%s%s", name, suffix);
    int fd = -1;
    error_free(directory_read(directory, whole, &fd));
    return fd;
}

static uint32_t checksum_of(int fd)
{
    unsigned char chunk[1 << 16];
    uLong checksum = 0;
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) > 0;)
        checksum = crc32(checksum, chunk, (uInt)got);
    return (uint32_t)checksum;
}

uint32_t custody_checksum(const struct directory *directory, const char *name)
{
    AUTO_CLOSE int fd = open_file(directory, name, "");
    return fd < 0 ? 0 : checksum_of(fd);
}

static uint64_t time_of_change(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? timespec_ns(status.st_mtim) : 0;
}

static void forget_changed_files(const struct directory *directory, const char *suffix,
                                 struct binary_result *row)
{
    size_t kept = 0;
    bool has_checksums = row->checksums.count == row->files.count;
    for (size_t i = 0; i < row->files.count; i++) {
        char *name = row->files.items[i];
        AUTO_CLOSE int fd = open_file(directory, name, suffix);
        if (fd >= 0 && (!has_checksums || checksum_of(fd) == row->checksums.items[i]))
            row->files.items[kept++] = name;
        else
            free(name);
    }
    row->files.count = kept;
    vector_free(&row->checksums);
}

void file_set_read(struct file_set *set, const struct directory *directory, const char *suffix)
{
    AUTO_CLOSE int summary = open_file(directory, SUMMARY_FILE_NAME, suffix);
    AUTO_CLOSE int raw = open_file(directory, RAW_FILE_NAME, suffix);
    char magic[sizeof RAW_MAGIC] = "";
    set->has_raw =
        raw >= 0 && file_read_at(raw, 0, magic, strlen(RAW_MAGIC)) && strcmp(magic, RAW_MAGIC) == 0;
    set->has_summary = summary >= 0 && summary_read(summary, &set->rows, &set->run_failed);
    set->is_stale =
        set->has_raw && set->has_summary && time_of_change(raw) > time_of_change(summary);
    vector_each (row, &set->rows)
        forget_changed_files(directory, suffix, &row->result);
}

void file_set_deinit(struct file_set *set)
{
    earlier_summary_free(&set->rows);
}

typedef VECTOR(const char *) name_list;

// The summary comes first, because it lists the other files. The names are borrowed.
static name_list names_in(const struct file_set *set)
{
    name_list names = {0};
    if (set->has_summary)
        vector_push(&names, SUMMARY_FILE_NAME);
    if (set->has_raw)
        vector_push(&names, RAW_FILE_NAME);
    vector_each (row, &set->rows) {
        vector_each (file, &row->result.files)
            vector_push(&names, *file);
    }
    return names;
}

static bool is_in(const struct file_set *set, const char *name)
{
    AUTO_VECTOR name_list names = names_in(set);
    vector_each (own, &names) {
        if (strcmp(*own, name) == 0)
            return true;
    }
    return false;
}

// Replacing a link or an empty file loses nothing, and a directory cannot be replaced.
static bool holds_data(const struct directory *directory, const char *name)
{
    struct stat status;
    return fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && status.st_size;
}

struct error *custody_check(const struct directory *directory, const struct file_set *current)
{
    static const char *const names[] = {SUMMARY_FILE_NAME, RAW_FILE_NAME};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (holds_data(directory, names[i]) && !is_in(current, names[i]))
            return error_new("%s/%s cannot be read as p2b's own, and would be lost",
                             directory->path, names[i]);
    }
    return NULL;
}

static struct error *move_aside(const struct directory *directory, const char *name,
                                string_list *warnings)
{
    if (!holds_data(directory, name))
        return NULL;
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *aside = xasprintf("%s.~%u~", name, number);
        struct stat status;
        if (fstatat(directory->fd, aside, &status, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        if (renameat(directory->fd, name, directory->fd, aside) < 0)
            return error_errno(errno, "cannot move %s/%s out of the way", directory->path, name);
        vector_push(warnings, xasprintf("%s/%s was not as an earlier run left it, so it is kept as "
                                        "%s",
                                        directory->path, name, aside));
        return NULL;
    }
}

struct error *custody_make_room(const struct directory *directory, const struct file_set *current,
                                const char *name, string_list *warnings)
{
    return is_in(current, name) ? NULL : move_aside(directory, name, warnings);
}

static void remove_set(const struct directory *directory, const char *suffix)
{
    AUTO(file_set_deinit) struct file_set set = {0};
    file_set_read(&set, directory, suffix);
    AUTO_VECTOR name_list names = names_in(&set);
    for (size_t i = names.count; i-- > 0;) {
        AUTO_FREE char *name = xasprintf("%s%s", names.items[i], suffix);
        unlinkat(directory->fd, name, 0);
    }
}

// Pre-aggregated input has no sample count, so its branches are used instead.
static double profiled_samples(const struct file_set *set)
{
    double samples = 0;
    vector_each (row, &set->rows) {
        if (row->was_profiled)
            samples += (double)(row->samples ?: row->result.branches);
    }
    return samples;
}

static bool is_minor(const struct directory *directory, const struct file_set *current)
{
    AUTO(file_set_deinit) struct file_set old = {0};
    file_set_read(&old, directory, OLD_SUFFIX);
    double held = profiled_samples(&old);
    if (!current->has_summary || held == 0)
        return false;
    return (current->run_failed && !old.run_failed) || profiled_samples(current) < 0.05 * held;
}

struct error *custody_keep(const struct directory *directory, const struct file_set *current,
                           const char **suffix, string_list *warnings)
{
    *suffix = is_minor(directory, current) ? MINOR_SUFFIX : OLD_SUFFIX;
    remove_set(directory, *suffix);
    AUTO_VECTOR name_list names = names_in(current);
    vector_each (name, &names) {
        AUTO_FREE char *kept = xasprintf("%s%s", *name, *suffix);
        TRY(move_aside(directory, kept, warnings));
        TRY(error_prefix(output_keep_as(directory->fd, *name, *suffix), "%s: ", directory->path));
    }
    return NULL;
}

static struct error *rename_set(const struct directory *directory, const struct file_set *set,
                                const char *from_suffix, const char *to_suffix,
                                string_list *warnings)
{
    AUTO_VECTOR name_list names = names_in(set);
    vector_each (name, &names) {
        AUTO_FREE char *from = xasprintf("%s%s", *name, from_suffix);
        AUTO_FREE char *to = xasprintf("%s%s", *name, to_suffix);
        TRY(move_aside(directory, to, warnings));
        if (renameat(directory->fd, from, directory->fd, to) < 0)
            return error_errno(errno, "cannot rename %s/%s to %s", directory->path, from, to);
    }
    return NULL;
}

struct error *custody_swap(const struct directory *directory, struct file_set *current,
                           const char *suffix, string_list *warnings)
{
    static const char meanwhile[] = ".swap" OLD_SUFFIX;
    AUTO(file_set_deinit) struct file_set other = {0};
    file_set_read(&other, directory, suffix);
    TRY(rename_set(directory, current, "", meanwhile, warnings));
    TRY(rename_set(directory, &other, suffix, "", warnings));
    TRY(rename_set(directory, current, meanwhile, suffix, warnings));
    file_set_deinit(current);
    *current = (struct file_set){0};
    file_set_read(current, directory, "");
    return NULL;
}
