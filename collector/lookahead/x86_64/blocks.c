#include "collector/lookahead/x86_64/blocks.h"

#include "base/u64_map.h"
#include "collector/lookahead/pages/arena.h"
#include "collector/lookahead/x86_64/common.h"
#include "collector/lookahead/x86_64/publish.h"

#include <string.h>

enum {
    LONGEST_BLOCK = PAGE_BYTES * MOST_UOPS + 2,
    TOUCH_AHEAD = 1 << 20, // bytes
};

struct blocks *blocks_create(void)
{
    struct blocks *blocks = arena_reserve(sizeof *blocks);
    if (!blocks || !compiler_init(&blocks->compiler, blocks->uops))
        return NULL;
    blocks_forget(blocks);
    return blocks;
}

static bool compile_new_blocks(struct blocks *blocks)
{
    if (blocks->compiled == blocks->count)
        return true;
    blocks->starts[blocks->count] = blocks->used;
    for (; blocks->compiled < blocks->count; blocks->compiled++) {
        const uint32_t *start = &blocks->starts[blocks->compiled];
        struct block *block = block_at(blocks, start[0]);
        block->code = compiler_add(&blocks->compiler, block->uops, &blocks->uops[start[1]]);
        if (!block->code)
            return false;
    }
    code_space_publish();
    blocks->used++; // a gap, so that the last block cannot grow once compiled
    return true;
}

bool blocks_prepare(struct blocks *blocks)
{
    if (blocks->used > BLOCK_UOPS / 8 * 7 || blocks->count > BLOCK_SLOTS / 2 ||
        !compile_new_blocks(blocks))
        return false;
    size_t used = blocks->used * sizeof(struct uop);
    arena_touch(blocks->uops, &blocks->touched, used, used + TOUCH_AHEAD);
    return true;
}

void blocks_forget(struct blocks *blocks)
{
    memset(blocks->slots, 0, sizeof blocks->slots);
    blocks->used = 1;
    blocks->count = blocks->compiled = 0;
    compiler_forget(&blocks->compiler);
}

static void translate_one(struct emitter *out, struct stubs *stubs, const uint8_t *bytes)
{
    if (!common_translate(out, bytes))
        native_translate(out, stubs, bytes);
}

static void emit_exit(struct emitter *out, enum operation operation, uint16_t offset)
{
    emit(out, (struct uop){(uint8_t)operation, .next_offset = offset});
}

static void translate_run(struct emitter *out, struct stubs *stubs, const uint8_t *page)
{
    for (;; out->offset = out->next_offset) {
        uint8_t padded[DECODE_LOOKAHEAD];
        const uint8_t *bytes = page + out->offset;
        if (out->offset > PAGE_BYTES - sizeof padded) {
            memset(padded, 0, sizeof padded);
            bytes = memcpy(padded, bytes, (size_t)(PAGE_BYTES - out->offset));
        }
        struct uop *first = out->next;
        translate_one(out, stubs, bytes);
        if (out->next_offset > PAGE_BYTES) {
            out->next = first;
            emit_exit(out, OP_STRADDLE, out->offset);
            return;
        }
        if (out->ends_block)
            return;
        if (out->next_offset == PAGE_BYTES ||
            (out->next > first && out->next[-1].operation == OP_JUMP_IF)) {
            emit_exit(out, OP_CONTINUE, out->next_offset);
            return;
        }
    }
}

// A block of one instruction, which starts in `first` and ends in `second`.
static void translate_straddler(struct emitter *out, struct stubs *stubs, const uint8_t *first,
                                const uint8_t *second)
{
    uint8_t joined[DECODE_LOOKAHEAD];
    size_t head = (size_t)(PAGE_BYTES - out->offset);
    memcpy(joined, first + out->offset, head);
    memcpy(joined + head, second, sizeof joined - head);
    translate_one(out, stubs, joined);
    if (!out->ends_block)
        emit_exit(out, OP_CONTINUE, out->next_offset);
}

static bool has_room(const struct blocks *blocks)
{
    return blocks->used + LONGEST_BLOCK <= BLOCK_UOPS && blocks->count <= BLOCK_SLOTS / 4 * 3;
}

bool blocks_grow(struct cpu *cpu, const struct code_page *code, struct uop *exit)
{
    struct blocks *blocks = cpu->blocks;
    if (!exit || exit + 1 != &blocks->uops[blocks->used] || exit->operation != OP_CONTINUE ||
        exit->next_offset >= PAGE_BYTES || !has_room(blocks))
        return false;
    struct emitter out = {exit, .offset = exit->next_offset};
    translate_run(&out, cpu->stubs, code->bytes);
    blocks->used = (uint32_t)(out.next - blocks->uops);
    return true;
}

struct block *blocks_find(struct cpu *cpu, const struct code_page *code, struct uop *exit)
{
    struct blocks *blocks = cpu->blocks;
    const uint8_t *page = code->bytes;
    uint64_t key = block_key(code, cpu->ip);
    const struct code_page *second = NULL;
    if (exit && exit->operation == OP_STRADDLE) {
        second = memory_code(cpu->memory, (run_addr){code->page + PAGE_BYTES});
        cpu->end = cpu->memory->failure;
        if (!second)
            return NULL;
        key += (uint64_t)second->name * CODE_NAME_LIMIT * PAGE_BYTES;
    }
    cpu->end = END_LIMIT;
    if (!has_room(blocks))
        return NULL;
    size_t at = hash_u64(key) % BLOCK_SLOTS;
    while (blocks->slots[at] && block_at(blocks, blocks->slots[at])->key != key)
        at = (at + 1) % BLOCK_SLOTS;
    if (!blocks->slots[at]) {
        blocks->slots[at] = blocks->starts[blocks->count++] = blocks->used;
        struct block *block = block_at(blocks, blocks->used);
        *block = (struct block){.key = key};
        struct emitter out = {block->uops, .offset = cpu->ip.v % PAGE_BYTES};
        if (second)
            translate_straddler(&out, cpu->stubs, page, second->bytes);
        else
            translate_run(&out, cpu->stubs, page);
        blocks->used = (uint32_t)(out.next - blocks->uops);
    }
    // A block that straddles two pages is not linked, as a link is checked against one page only.
    if (exit && !second)
        exit->link = blocks->slots[at];
    return block_at(blocks, blocks->slots[at]);
}
