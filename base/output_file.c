#include "base/output_file.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

static bool names_a_descriptor(const char *path)
{
    return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/");
}

bool output_is_planted(const char *path)
{
    struct stat status;
    return geteuid() == 0 && !names_a_descriptor(path) && lstat(path, &status) == 0 &&
           status.st_uid != 0 && (S_ISLNK(status.st_mode) || S_ISFIFO(status.st_mode));
}

// What a finished file is renamed to; NULL if the path must be written directly.
static char *file_to_replace(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || names_a_descriptor(path))
        return NULL;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode) || output_is_planted(path))
        return xstrdup(path);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

struct error *output_file_open_at(struct output_file *file, int at, const char *temporary,
                                  const char *name, const char *path)
{
    *file = (struct output_file){.at = at, .name = xstrdup(name), .path = xstrdup(path)};
    int fd = openat(at, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(errno, "cannot write %s", path);
    file->temporary = xstrdup(temporary);
    if (!(file->stream = fdopen(fd, "w")))
        out_of_memory();
    return NULL;
}

struct error *output_file_open(struct output_file *file, const char *path)
{
    AUTO_FREE char *replaced = file_to_replace(path);
    if (replaced) {
        int directory_length = (int)(basename(replaced) - replaced);
        AUTO_FREE char *temporary =
            xasprintf("%.*s.p2b-%d-%p", directory_length, replaced, getpid(), (void *)file);
        return output_file_open_at(file, AT_FDCWD, temporary, replaced, replaced);
    }
    *file = (struct output_file){.path = xstrdup(path)};
    file->stream = strcmp(path, "-") == 0 ? fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w")
                                          : fopen(path, "we");
    return file->stream ? NULL : error_errno(errno, "cannot write %s", path);
}

struct error *output_keep_as(int at, const char *path, const char *suffix)
{
    struct stat status;
    if (fstatat(at, path, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode) ||
        !status.st_size)
        return NULL;
    AUTO_FREE char *old = xasprintf("%s%s", path, suffix);
    unlinkat(at, old, 0);
    if (linkat(at, path, at, old, 0) < 0 && renameat(at, path, at, old) < 0)
        return error_errno(errno, "cannot keep %s as %s", path, old);
    return NULL;
}

static const char *suffix_for_replaced(const char *path)
{
    AUTO_FREE char *old_path = xasprintf("%s" OLD_SUFFIX, path);
    struct stat own, old;
    bool is_minor =
        stat(path, &own) == 0 && stat(old_path, &old) == 0 && own.st_size < old.st_size / 10;
    return is_minor ? MINOR_SUFFIX : OLD_SUFFIX;
}

struct error *output_file_finish(struct output_file *file, bool durable)
{
    FILE *stream = TAKE(file->stream);
    int code = 0;
    if (fflush(stream) != 0 || ferror(stream) || (durable && fdatasync(fileno(stream)) < 0))
        code = errno ?: EIO;
    if (fclose(stream) != 0 && !code)
        code = errno;
    return code ? error_errno(code, "cannot write %s", file->path) : NULL;
}

struct error *output_file_commit(struct output_file *file)
{
    if (file->stream)
        TRY(output_file_finish(file, false));
    if (!file->temporary)
        return NULL;
    if (file->keeps_old)
        TRY(output_keep_as(AT_FDCWD, file->name, suffix_for_replaced(file->name)));
    if (renameat(file->at, file->temporary, file->at, file->name) < 0)
        return error_errno(errno, "cannot write %s", file->path);
    free(TAKE(file->temporary));
    return NULL;
}

void output_file_deinit(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlinkat(file->at, file->temporary, 0);
    free(file->temporary);
    free(file->name);
    free(file->path);
    *file = (struct output_file){0};
}

struct error *output_file_check(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_new("%s is a directory; name a file", path);
    if (output_starts_with(path, "\177ELF"))
        return error_new("%s is a binary, which would be lost; name another output", path);
    AUTO(output_file_deinit) struct output_file file = {0};
    AUTO_FREE char *replaced = file_to_replace(path);
    return replaced ? output_file_open(&file, path) : NULL;
}

bool output_starts_with(const char *path, const char *magic)
{
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = file_open_regular(AT_FDCWD, path, &fd);
    AUTO_FREE char *start = xcalloc(strlen(magic) + 1, 1);
    return !error && file_read_at(fd, 0, start, strlen(magic)) && strcmp(start, magic) == 0;
}
