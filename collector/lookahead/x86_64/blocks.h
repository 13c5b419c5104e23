// The cache of translated code. A block is a header and the uops of a straight run within one page.
// It is translated as far as its first conditional branch, and grows past that if it is still the
// newest when the branch falls through; so only code that runs is translated.
#pragma once

#include "collector/lookahead/x86_64/cpu.h"

enum {
    BLOCK_UOPS = 1 << 21,
    BLOCK_SLOTS = 1 << 19,
};

struct blocks {
    struct uop uops[BLOCK_UOPS]; // the first is no block's, so that a link of 0 matches nothing
    uint32_t slots[BLOCK_SLOTS]; // indexes of headers, hashed by key
    uint32_t used, count;
    size_t touched;
};

// NULL with errno set on failure.
struct blocks *blocks_create(void);
// As cpu_prepare().
bool blocks_prepare(struct blocks *blocks);
void blocks_forget(struct blocks *blocks);

static inline uint64_t block_key(const struct code_page *code, run_addr address)
{
    return (uint64_t)code->name * PAGE_BYTES + address.v % PAGE_BYTES;
}

// Returns the header of the block at `cpu->ip`, which lies in `code`, or NULL with `cpu->end` set.
// `exit` is the uop that led there, if any. If `exit` itself is returned, it has been overwritten
// with the first of the new uops, and the block goes on from it.
struct uop *blocks_find(struct cpu *cpu, const struct code_page *code, struct uop *exit);
