// Reads little-endian values from untrusted bytes. A read past the end yields zeros and sets
// `failed`, which stays set, so a parser can read a whole record and check once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .end = (const uint8_t *)bytes + size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

// Steps over `count` items of `size` bytes and returns the first, or NULL if they are not all
// there.
static inline const void *cursor_take(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    if (cursor->failed || __builtin_mul_overflow(count, size, &total) ||
        total > cursor_left(cursor)) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += total;
    return start;
}

// `size` is at most 8.
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const void *bytes = cursor_take(cursor, 1, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_uint(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

// A NUL-terminated string, in place; "" on failure.
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = strnlen((const char *)cursor->at, cursor_left(cursor));
    const char *text = cursor_take(cursor, length + 1, 1);
    return text ? text : "";
}
