#include "aggregator/export/directory.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

// The lock allows one writer, so one temporary name is enough, and killed runs cannot pile them up.
static const char PARTIAL[] = ".p2b-partial";

static struct error *make_directories(const char *path)
{
    AUTO_FREE char *prefix = xasprintf("%s/", path);
    for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (output_is_planted(prefix))
            return error_new("%s is another user's link, which root does not follow", prefix);
        if (mkdir(prefix, 0777) < 0 && errno != EEXIST) {
            int code = errno;
            if (access(prefix, F_OK) < 0)
                return error_errno(code, "cannot create %s", prefix);
        }
        *slash = '/';
    }
    return NULL;
}

struct error *directory_open(struct directory *directory, const char *path)
{
    *directory = (struct directory){path, -1};
    TRY(make_directories(path));
    directory->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory->fd < 0)
        return error_errno(errno, "cannot open the directory %s", path);
    if (TEMP_FAILURE_RETRY(flock(directory->fd, LOCK_EX)) < 0)
        return error_errno(errno, "cannot lock %s", path);
    AUTO(output_file_deinit) struct output_file trial = {0};
    AUTO_ERROR struct error *error = directory_begin(directory, PARTIAL, &trial);
    return error ? error_errno(error->code, "cannot write in %s", path) : NULL;
}

void directory_close(struct directory *directory)
{
    if (directory->fd >= 0)
        close(take_fd(&directory->fd));
}

struct error *directory_read(const struct directory *directory, const char *name, int *fd)
{
    *fd = openat(directory->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (*fd < 0 && errno != ENOENT)
        return error_errno(errno, "cannot open it");
    return NULL;
}

struct error *directory_begin(const struct directory *directory, const char *name,
                              struct output_file *file)
{
    unlinkat(directory->fd, PARTIAL, 0);
    AUTO_FREE char *path = xasprintf("%s/%s", directory->path, name);
    return output_file_open_at(file, directory->fd, PARTIAL, name, path);
}
