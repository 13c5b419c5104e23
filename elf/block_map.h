// The machine basic blocks that clang's -fbasic-block-address-map lists in a binary.
#pragma once

#include "elf/functions.h"

struct mapped_block {
    link_addr start;
    uint32_t size;     // may be 0
    uint32_t id;       // clang's, within the function
    uint32_t function; // an index into `functions`
    bool is_landing_pad;
};

struct mapped_function {
    link_addr entry;
    uint32_t entry_id; // of its first block
};

struct block_map {
    VECTOR(struct mapped_function) functions;
    VECTOR(struct mapped_block) blocks; // by address; an empty one comes before the next
};

// Whether the binary, or the debug file that gave its symbols, has a map.
bool block_map_is_present(const struct function_table *table);
// Fills a zeroed map, which needs block_map_deinit() even after a failure.
MUST_USE struct error *block_map_init(struct block_map *map, const struct function_table *table);
void block_map_deinit(struct block_map *map);

// The block that holds the address, or NULL.
const struct mapped_block *block_map_find(const struct block_map *map, link_addr address);
