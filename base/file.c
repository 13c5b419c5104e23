#include "base/file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct error *file_open_regular(int at, const char *path, int *fd)
{
    struct stat status;
    if (fstatat(at, path, &status, 0) < 0)
        return error_errno(errno, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    AUTO_CLOSE int opened = openat(at, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (opened < 0 || fstat(opened, &status) < 0)
        return error_errno(errno, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    *fd = take_fd(&opened);
    return NULL;
}

struct error *file_read_all(int fd, size_t limit, char **bytes, size_t *size)
{
    size_t capacity = 8192, used = 0;
    AUTO_FREE char *buffer = xreallocarray(NULL, capacity, 1);
    for (;;) {
        if (used + 1 == capacity) {
            capacity *= 2;
            buffer = xreallocarray(buffer, capacity, 1);
        }
        ssize_t got = pread(fd, buffer + used, capacity - used - 1, (off_t)used);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "cannot read it");
        used += got > 0 ? (size_t)got : 0;
        if (used > limit)
            return error_new("it is larger than the limit of %zu bytes", limit);
    }
    buffer[used] = '\0';
    *bytes = TAKE(buffer);
    *size = used;
    return NULL;
}

struct error *file_read_whole(const char *path, char **bytes, size_t *size)
{
    AUTO_CLOSE int fd = -1;
    TRY(file_open_regular(AT_FDCWD, path, &fd));
    return file_read_all(fd, INT32_MAX, bytes, size);
}

bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static char *read_text(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char *text = NULL;
    size_t size = 0;
    AUTO_ERROR struct error *error = file_read_all(fd, (size_t)256 << 20, &text, &size);
    if (!error && size && text[size - 1] == '\n')
        text[size - 1] = '\0';
    return text;
}

char *file_read_text(const char *path_format, ...)
{
    FORMAT_ARGUMENTS(path, path_format);
    return read_text(path);
}

long file_read_number(long fallback, const char *path_format, ...)
{
    FORMAT_ARGUMENTS(path, path_format);
    AUTO_FREE char *text = read_text(path);
    if (!text)
        return fallback;
    char *end;
    long number = strtol(text, &end, 10);
    return end == text ? fallback : number;
}
