// Where a function's instructions and basic blocks start, as BOLT will see them. Functions are
// decoded on first use, so the cost follows the code that was hit.
//
// A block start that we miss only leaves one edge of the profile at zero, but one that we invent
// makes BOLT discard the whole function's profile. So only certain ones are marked.
#pragma once

#include "elf/decode.h"
#include "elf/functions.h"

struct flow_mark {
    uint8_t kind : 4;  // enum insn_kind
    uint8_t label : 1; // something jumps here
    uint8_t entry : 1; // and does so from outside the function, or by unwinding
};

struct direct_branch {
    uint32_t offset;
    link_addr target;
};

struct flow {
    const struct function *function;
    struct flow_mark *marks; // one for each byte
    VECTOR(struct direct_branch) branches;
    bool complete; // every byte could be decoded
};

struct flow_cache {
    const struct function_table *table;
    struct decoder *decoder;
    struct flow **flows; // by function index
};

MUST_USE struct error *flow_cache_init(struct flow_cache *cache,
                                       const struct function_table *table);
// Also safe on a zeroed cache.
void flow_cache_deinit(struct flow_cache *cache);

struct flow *flow_cache_get(struct flow_cache *cache, const struct function *function);

// INSN_NONE where no instruction starts, and outside the function.
enum insn_kind flow_kind_at(const struct flow *flow, uint64_t offset);
// The target of the direct call or jump at `offset`, which must be one.
link_addr flow_target_at(const struct flow *flow, uint32_t offset);
// The instruction before `offset`, which must be above 0.
uint32_t flow_previous(const struct flow *flow, uint32_t offset);
bool flow_starts_block(const struct flow *flow, uint32_t offset);
// The size in bytes of the block that holds `offset`.
uint32_t flow_block_size(const struct flow *flow, uint32_t offset);

// Marks a target that only the profile reveals. Ignored unless an instruction starts there.
void flow_add_label(struct flow *flow, link_addr address, bool from_outside);

// Appends the targets of an x86-64 jump table, which may not all be instructions. `code` holds the
// function, and `offsets` its first `count` instructions, of which the last is the indirect jump.
void jump_table_targets(const struct function_table *table, const struct function *function,
                        const uint8_t *code, const uint32_t *offsets, size_t count,
                        link_addr_list *targets);
