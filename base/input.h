// Reads a file or a pipe from start to end, through a buffer that keeps unread bytes contiguous.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    INPUT_PEEK_LIMIT = 64 << 20,
};

// All zeros is a closed input.
struct input {
    int fd;
    bool seekable;
    int failure;       // the errno of a failed read, which ends the input
    uint64_t position; // of the next byte
    uint8_t *buffer;
    size_t capacity, start, end;
};

// "-" is standard input.
MUST_USE struct error *input_open(struct input *input, const char *path);
void input_close(struct input *input);

// Reads until `size` bytes are buffered or the input ends, and returns how many are buffered.
// Invalidates earlier pointers into the buffer.
size_t input_fill(struct input *input, size_t size);

static inline uint8_t *input_bytes(const struct input *input)
{
    return input->buffer + input->start;
}

// The next `size` bytes, or NULL if there are fewer.
static inline uint8_t *input_peek(struct input *input, size_t size)
{
    return input->end - input->start >= size || input_fill(input, size) >= size ? input_bytes(input)
                                                                                : NULL;
}

// False if the input ends first.
bool input_skip(struct input *input, uint64_t size);

// A new copy of bytes at any offset of a file, or a little way ahead in a pipe; NULL if they are
// not there, or are more than INPUT_PEEK_LIMIT.
void *input_copy_at(struct input *input, uint64_t offset, uint64_t size);
