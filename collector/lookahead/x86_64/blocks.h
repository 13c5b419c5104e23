// The cache of translated code. A block is a header and the uops of a straight run within one page.
// It is translated as far as its first conditional branch, and grows past that if it is still the
// newest when the branch falls through; so only code that runs is translated. Before the
// next window it is compiled.
#pragma once

#include "collector/lookahead/x86_64/compiler.h"

enum {
    BLOCK_UOPS = 1 << 21,
    BLOCK_SLOTS = 1 << 19,
};

// Takes the place of one uop.
struct __attribute__((may_alias)) block {
    code_offset code;      // 0 until it is compiled
    uint32_t last_way_out; // a digest of how it was last left
    uint64_t key;
    struct uop uops[];
};

struct blocks {
    struct uop uops[BLOCK_UOPS];  // the first is no block's, so that a link of 0 matches nothing
    uint32_t slots[BLOCK_SLOTS];  // indexes of headers, hashed by key
    uint32_t starts[BLOCK_SLOTS]; // the same, oldest first
    uint32_t used, count, compiled;
    size_t touched;
    struct compiler compiler;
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

static inline struct block *block_at(struct blocks *blocks, uint32_t index)
{
    return (struct block *)&blocks->uops[index];
}

// In both functions `cpu->ip` lies in `code`, and `exit` is the uop that led there, if any.

// If the block that `exit` ends can go on at `cpu->ip`, writes the new uops from `exit` on.
bool blocks_grow(struct cpu *cpu, const struct code_page *code, struct uop *exit);
// The block at `cpu->ip`, or NULL with `cpu->end` set.
struct block *blocks_find(struct cpu *cpu, const struct code_page *code, struct uop *exit);
