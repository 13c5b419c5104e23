#include "base/input.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    USUAL_CAPACITY = 256 << 10, // stays in the cache
};

struct error *input_open(struct input *input, const char *path)
{
    *input = (struct input){0};
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_errno(errno, "cannot open it");
    struct stat status;
    *input = (struct input){.fd = fd,
                            .seekable = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                                        lseek(fd, 0, SEEK_CUR) == 0,
                            .buffer = xreallocarray(NULL, USUAL_CAPACITY, 1),
                            .capacity = USUAL_CAPACITY};
    return NULL;
}

void input_close(struct input *input)
{
    if (input->buffer)
        close(input->fd);
    free(TAKE(input->buffer));
}

size_t input_fill(struct input *input, size_t size)
{
    if (input->end - input->start >= size)
        return input->end - input->start;
    memmove(input->buffer, input_bytes(input), input->end - input->start);
    input->end -= input->start;
    input->start = 0;
    while (input->end < size && !input->failure) {
        // Grow only as bytes arrive, so that a corrupt size field cannot exhaust memory.
        if (input->end == input->capacity)
            input->buffer = xreallocarray(input->buffer, input->capacity *= 2, 1);
        ssize_t got = read(input->fd, input->buffer + input->end, input->capacity - input->end);
        if (got == 0)
            break;
        if (got > 0)
            input->end += (size_t)got;
        else if (errno != EINTR)
            input->failure = errno;
    }
    return input->end;
}

bool input_skip(struct input *input, uint64_t size)
{
    while (size) {
        size_t at_hand = input_fill(input, 1), step = at_hand < size ? at_hand : size;
        if (!step)
            return false;
        input->start += step;
        input->position += step;
        size -= step;
    }
    return true;
}

void *input_copy_at(struct input *input, uint64_t offset, uint64_t size)
{
    if (size > INPUT_PEEK_LIMIT)
        return NULL;
    AUTO_FREE void *copy = xcalloc(size + 1, 1);
    if (input->seekable)
        return file_read_at(input->fd, offset, copy, size) ? TAKE(copy) : NULL;
    uint64_t ahead = offset - input->position;
    const uint8_t *bytes = ahead <= INPUT_PEEK_LIMIT ? input_peek(input, ahead + size) : NULL;
    return bytes ? memcpy(TAKE(copy), bytes + ahead, size) : NULL;
}
