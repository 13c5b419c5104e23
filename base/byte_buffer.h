// Writes what base/cursor.h reads.
#pragma once

#include "base/vector.h"

#include <stdint.h>

typedef VECTOR(uint8_t) byte_buffer;

static inline void put_bytes(byte_buffer *out, const void *bytes, size_t size)
{
    vector_reserve(out, out->count + size);
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

static inline void put_number(byte_buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        vector_push(out, (uint8_t)(value | 0x80));
    vector_push(out, (uint8_t)value);
}

static inline void put_string(byte_buffer *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}
