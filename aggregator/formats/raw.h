// profile.p2b, the stored raw profile. docs/formats.md gives its layout. Files of every released
// version must stay readable; tests/data/ keeps one of each.
#pragma once

#include "aggregator/model/profile.h"
#include "base/byte_buffer.h"

#include <stdio.h>

#define RAW_FILE_NAME "profile.p2b"
// The line ends catch a transfer in text mode.
#define RAW_MAGIC "P2BRAW\r\n"
#define RAW_SIZE_LIMIT ((size_t)4 << 30)

// Equal profiles give equal bytes. `out` must be empty.
void raw_encode(byte_buffer *out, const struct profile *profile);
void raw_write(FILE *out, const struct profile *profile);

// Both add the stored counts to `profile`, or on failure leave it as it was.
MUST_USE struct error *raw_parse(const void *bytes, size_t size, struct profile *profile);
MUST_USE struct error *raw_read(int fd, struct profile *profile);
