#include "base/output_file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

// Someone else's link could lead root to any file, and their FIFO could hold it up for ever. In a
// user namespace /dev/stdout too is someone else's.
static bool is_planted(const char *path, const struct stat *status)
{
    return geteuid() == 0 && status->st_uid != 0 &&
           (S_ISLNK(status->st_mode) || S_ISFIFO(status->st_mode)) &&
           strncmp(path, "/dev/std", strlen("/dev/std")) != 0;
}

static bool is_replaceable(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 &&
           (lstat(path, &status) < 0 || S_ISREG(status.st_mode) || is_planted(path, &status));
}

struct error *output_file_open(struct output_file *file, const char *path)
{
    *file = (struct output_file){.path = xstrdup(path)};
    if (strcmp(path, "-") == 0) {
        int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        file->stream = fd < 0 ? NULL : fdopen(fd, "w");
    } else if (is_replaceable(path)) {
        const char *slash = strrchr(path, '/');
        AUTO_FREE char *name = xasprintf("%.*s.p2b-%d-%p", slash ? (int)(slash + 1 - path) : 0,
                                         path, getpid(), (void *)file);
        if ((file->stream = fopen(name, "wxe")))
            file->temporary = TAKE(name);
    } else {
        file->stream = fopen(path, "we");
    }
    return file->stream ? NULL : error_errno(errno, "cannot write %s", path);
}

struct error *output_file_commit(struct output_file *file)
{
    int code = fflush(file->stream) != 0 || ferror(file->stream) ? errno ?: EIO : 0;
    if (fclose(TAKE(file->stream)) != 0 && !code)
        code = errno;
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
    AUTO(output_file_deinit) struct output_file file = {0};
    return is_replaceable(path) ? output_file_open(&file, path) : NULL;
}
