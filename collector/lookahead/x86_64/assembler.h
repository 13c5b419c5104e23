// Writes x86-64 code byte by byte.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// The caller sees to it that there is room.
struct assembler {
    uint8_t *out;
    const uint8_t *address; // where the byte at `out` will run
};

static inline void put_bytes(struct assembler *code, const void *bytes, size_t size)
{
    memcpy(code->out, bytes, size);
    code->out += size;
    code->address += size;
}

#define PUT(code, ...)                                                                             \
    put_bytes(code, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static inline void put_32(struct assembler *code, int32_t value)
{
    put_bytes(code, &value, sizeof value);
}

static inline void put_64(struct assembler *code, uint64_t value)
{
    put_bytes(code, &value, sizeof value);
}

// The last field of a jump, a call, or an instruction with a rip-relative operand.
static inline void put_distance(struct assembler *code, const void *place)
{
    put_32(code, (int32_t)((intptr_t)place - (intptr_t)code->address - 4));
}
