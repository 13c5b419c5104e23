// Reading files that we do not control.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Opens `path`, relative to the directory `at`, for reading, unless it is anything but a regular
// file: opening a FIFO or a device could block or have effects.
MUST_USE struct error *file_open_regular(int at, const char *path, int *fd);

// Reads from the start of the file to its end, which may lie at most `limit` bytes away. The
// result is followed by a NUL that `size` leaves out.
MUST_USE struct error *file_read_all(int fd, size_t limit, char **bytes, size_t *size);

// The same for the regular file at `path`, of up to 2 GiB.
MUST_USE struct error *file_read_whole(const char *path, char **bytes, size_t *size);

// False unless all `size` bytes were read.
bool file_read_at(int fd, uint64_t offset, void *bytes, size_t size);

// The text of a small file such as those in /proc and /sys, less its last newline; NULL if it
// cannot be read.
PRINTF_LIKE(1) char *file_read_text(const char *path_format, ...);

// The decimal number that such a file starts with, or `fallback`.
PRINTF_LIKE(2) long file_read_number(long fallback, const char *path_format, ...);
