#include "base/output_file.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool names_a_descriptor(const char *path)
{
    return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
           starts_with(path, "/proc/");
}

bool output_is_planted(const char *path)
{
    struct stat status;
    return geteuid() == 0 && !names_a_descriptor(path) && lstat(path, &status) == 0 &&
           status.st_uid != 0 && (S_ISLNK(status.st_mode) || S_ISFIFO(status.st_mode));
}

// What a finished file is renamed to; NULL if the path must be written through.
static char *file_to_replace(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || names_a_descriptor(path))
        return NULL;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode) || output_is_planted(path))
        return xstrdup(path);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

struct error *output_file_open(struct output_file *file, const char *path)
{
    char *replaced = file_to_replace(path);
    *file = (struct output_file){.path = replaced ?: xstrdup(path)};
    if (strcmp(path, "-") == 0) {
        int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        file->stream = fd < 0 ? NULL : fdopen(fd, "w");
    } else if (replaced) {
        const char *slash = strrchr(replaced, '/');
        AUTO_FREE char *name = xasprintf("%.*s.p2b-%d-%p", slash ? (int)(slash + 1 - replaced) : 0,
                                         replaced, getpid(), (void *)file);
        if ((file->stream = fopen(name, "wxe")))
            file->temporary = TAKE(name);
    } else {
        file->stream = fopen(path, "we");
    }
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

struct error *output_file_commit(struct output_file *file)
{
    int code = fflush(file->stream) != 0 || ferror(file->stream) ? errno ?: EIO : 0;
    if (fclose(TAKE(file->stream)) != 0 && !code)
        code = errno;
    if (!code && file->temporary && file->keeps_old)
        TRY(output_keep_as(AT_FDCWD, file->path, suffix_for_replaced(file->path)));
    if (!code && file->temporary && rename(file->temporary, file->path) < 0)
        code = errno;
    if (code)
        return error_errno(code, "cannot write %s", file->path);
    free(TAKE(file->temporary));
    return NULL;
}

void output_file_deinit(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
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
