#include "tools/optimize/running/files.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

static char *real_program(const char *path)
{
    struct stat status;
    bool is_program =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
    return is_program ? realpath(path, NULL) : NULL;
}

char *files_find_program(const char *name)
{
    if (strchr(name, '/'))
        return real_program(name);
    AUTO_FREE char *search_path = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
    for (char *rest = search_path, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);
        char *found = real_program(path);
        if (found)
            return found;
    }
    return NULL;
}

char *files_own_tool(const char *name)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    return self ? xasprintf("%s/%s", dirname(self), name) : xstrdup(name);
}

struct error *files_copy(const char *source, int fd, const char *path)
{
    AUTO_CLOSE int from = -1;
    TRY(error_prefix(file_open_regular(AT_FDCWD, source, &from), "%s: ", source));
    ssize_t sent;
    while ((sent = sendfile(fd, from, NULL, 1 << 30)) > 0)
        continue;
    struct stat status;
    if (sent < 0 || fstat(from, &status) < 0 || fchmod(fd, status.st_mode & ACCESSPERMS) < 0)
        return error_errno(errno, "cannot write %s", path);
    return NULL;
}

struct error *files_copy_to(const char *source, const char *path)
{
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(errno, "cannot write %s", path) : files_copy(source, fd, path);
}
