#include "elf/flow.h"

enum {
    SHORT_JUMP_REACH = 128
};

struct error *flow_cache_init(struct flow_cache *cache, const struct function_table *table)
{
    *cache = (struct flow_cache){.table = table};
    TRY(decoder_create(table->image->machine, &cache->decoder));
    cache->flows = (struct flow **)xcalloc(table->functions.count, sizeof(struct flow *));
    return NULL;
}

void flow_cache_deinit(struct flow_cache *cache)
{
    if (!cache->flows)
        return;
    for (size_t i = 0; i < cache->table->functions.count; i++) {
        struct flow *flow = cache->flows[i];
        if (!flow)
            continue;
        free(flow->marks);
        vector_free(&flow->branches);
        free(flow);
    }
    free((void *)cache->flows);
    cache->decoder->destroy(cache->decoder);
}

enum insn_kind flow_kind_at(const struct flow *flow, uint64_t offset)
{
    return offset < flow->function->size ? (enum insn_kind)flow->marks[offset].kind : INSN_NONE;
}

void flow_add_label(struct flow *flow, link_addr address, bool from_outside)
{
    uint64_t offset = address.v - flow->function->start.v;
    if (flow_kind_at(flow, offset) == INSN_NONE)
        return;
    flow->marks[offset].label = true;
    flow->marks[offset].entry |= from_outside;
}

// Appends to `targets` the places that the function jumps to, and to `entries` those that are
// reached in other ways.
static struct flow *decode_function(struct flow_cache *cache, const struct function *function,
                                    link_addr_list *targets, link_addr_list *entries)
{
    const struct elf_image *image = cache->table->image;
    struct flow *flow = xcalloc(1, sizeof *flow);
    flow->function = function;
    flow->marks = xcalloc(function->size, sizeof *flow->marks);
    AUTO_FREE uint8_t *code = xcalloc(function->size, 1);
    if (!elf_image_read(image, function->start, code, function->size))
        return flow;

    AUTO_VECTOR VECTOR(uint32_t) offsets = {0};
    struct insn insn;
    uint32_t at = 0;
    // A linker stub may follow data with no $x symbol of its own; then ignore mapping symbols.
    const code_mark_list *marks = &cache->table->code_marks;
    bool is_marked = !code_marks_say_data(marks, function->start);
    for (; at < function->size; at += insn.length) {
        insn.length = 1;
        if (is_marked && code_marks_say_data(marks, (link_addr){function->start.v + at}))
            continue;
        if (!cache->decoder->decode(cache->decoder, code + at, function->size - at,
                                    (link_addr){function->start.v + at}, &insn))
            break;
        // BOLT gives a static key both successors.
        const struct u64_slot *key =
            u64_map_find(&cache->table->patches.static_keys, function->start.v + at);
        if (key)
            insn = (struct insn){INSN_CONDITIONAL_JUMP, insn.length, .target = {key->count}};
        vector_push(&offsets, at);
        flow->marks[at].kind = insn.kind;
        // BOLT takes a lock prefix for an instruction of its own, and glibc jumps over it.
        if (insn.kind == INSN_LOCKED)
            flow->marks[at + 1].kind = INSN_PLAIN;
        if (insn_has_target(insn.kind))
            vector_push(&flow->branches, (struct direct_branch){at, insn.target});
        if (insn.kind == INSN_JUMP || insn.kind == INSN_CONDITIONAL_JUMP)
            vector_push(targets, insn.target);
        else if (insn.kind == INSN_INDIRECT_JUMP && image->machine == EM_X86_64)
            jump_table_targets(cache->table, function, code, offsets.items, offsets.count, targets);
        else if (insn.kind == INSN_PLAIN && function_contains(function, insn.operand))
            vector_push(entries, insn.operand);
    }
    flow->complete = at >= function->size;
    if (function->exception_table.v)
        unwind_read_landing_pads(image, function->start, function->exception_table, entries);
    return flow;
}

static void add_symbol_entries(const struct function_table *table, struct flow *flow)
{
    const symbol_list *symbols = &table->symbols;
    for (size_t i = vector_upper_bound(symbols, address.v, flow->function->start.v);
         i < symbols->count && function_contains(flow->function, symbols->items[i].address); i++)
        flow_add_label(flow, symbols->items[i].address, true);
}

// Assembly routines share code by short jumps, as glibc's mempcpy enters memmove.
static void add_entries_from_neighbours(struct flow_cache *cache, struct flow *flow)
{
    const struct function *other = flow->function;
    while (other > cache->table->functions.items &&
           flow->function->start.v - (--other)->start.v <= SHORT_JUMP_REACH) {
        uint8_t code[SHORT_JUMP_REACH];
        if (other->size > sizeof code ||
            !elf_image_read(cache->table->image, other->start, code, other->size))
            return;
        struct insn insn;
        for (uint32_t at = 0;
             at < other->size && cache->decoder->decode(cache->decoder, code + at, other->size - at,
                                                        (link_addr){other->start.v + at}, &insn);
             at += insn.length) {
            if (insn_has_target(insn.kind))
                flow_add_label(flow, insn.target, true);
        }
    }
}

// The parts of a split function jump into each other, so they are decoded together.
static void decode_parts(struct flow_cache *cache, uint32_t first)
{
    const struct function *functions = cache->table->functions.items;
    AUTO_VECTOR link_addr_list entries = {0};
    AUTO_VECTOR link_addr_list targets = {0};
    uint32_t part = first;
    do {
        targets.count = 0;
        struct flow *flow = decode_function(cache, &functions[part], &targets, &entries);
        cache->flows[part] = flow;
        add_symbol_entries(cache->table, flow);
        add_entries_from_neighbours(cache, flow);
        vector_each (target, &targets) {
            if (function_contains(flow->function, *target))
                flow_add_label(flow, *target, false);
            else
                vector_push(&entries, *target);
        }
        part = functions[part].next_part;
    } while (part != first);
    do {
        vector_each (entry, &entries)
            flow_add_label(cache->flows[part], *entry, true);
        part = functions[part].next_part;
    } while (part != first);
}

struct flow *flow_cache_get(struct flow_cache *cache, const struct function *function)
{
    uint32_t index = (uint32_t)(function - cache->table->functions.items);
    if (!cache->flows[index])
        decode_parts(cache, index);
    return cache->flows[index];
}

link_addr flow_target_at(const struct flow *flow, uint32_t offset)
{
    return flow->branches.items[vector_upper_bound(&flow->branches, offset, offset) - 1].target;
}

uint32_t flow_previous(const struct flow *flow, uint32_t offset)
{
    do
        offset--;
    while (offset && flow->marks[offset].kind == INSN_NONE);
    return offset;
}

static bool jumps_within(const struct flow *flow, uint32_t offset)
{
    return function_contains(flow->function, flow_target_at(flow, offset));
}

bool flow_starts_block(const struct flow *flow, uint32_t offset)
{
    struct flow_mark mark = flow->marks[offset];
    if (mark.kind == INSN_NONE)
        return false;
    if (!offset || mark.label)
        return true;
    uint32_t previous = flow_previous(flow, offset);
    enum insn_kind before = flow_kind_at(flow, previous);
    // BOLT keeps `jcc; jmp` in one block, unless either is a tail call.
    if (before == INSN_CONDITIONAL_JUMP && mark.kind == INSN_JUMP)
        return !jumps_within(flow, previous) || !jumps_within(flow, offset);
    return insn_ends_block(before);
}

uint32_t flow_block_size(const struct flow *flow, uint32_t offset)
{
    if (offset >= flow->function->size)
        return 0;
    uint32_t start = offset, end = offset + 1;
    while (start && !flow_starts_block(flow, start))
        start--;
    while (end < flow->function->size && !flow_starts_block(flow, end))
        end++;
    return end - start;
}
