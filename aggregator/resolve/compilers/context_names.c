#include "aggregator/resolve/compilers/context_names.h"

#include <sys/param.h>

// False if no call comes before that address, as when frame pointers led astray.
static bool find_call(struct flow_cache *flows, file_off return_address, struct site *call)
{
    if (!elf_image_link_address(flows->table->image, (file_off){return_address.v - 1},
                                &call->address) ||
        !(call->function = function_table_find(flows->table, call->address)))
        return false;
    const struct flow *flow = flow_cache_get(flows, call->function);
    uint32_t after = site_offset(*call) + 1, offset = flow_previous(flow, after);
    call->address.v = call->function->start.v + offset;
    return insn_is_call(flow_kind_at(flow, offset)) &&
           (after == call->function->size || flow_kind_at(flow, after) != INSN_NONE);
}

void context_names_select(struct context_names *names, context_id context)
{
    u64_map_clear(&names->records);
    names->calls.count = 0;
    for (struct site call; context; context = context_tree_get(names->tree, context)->caller) {
        if (!find_call(names->source_keys->flows,
                       context_tree_get(names->tree, context)->return_address, &call))
            break;
        vector_push(&names->calls, call);
    }
}

// Whether the call goes to another binary. A callback that tail-calls a library hides that
// library's frame, so the chain alone does not show this.
static bool leaves_the_binary(struct flow_cache *flows, struct site call,
                              const struct function *callee)
{
    const struct flow *flow = flow_cache_get(flows, call.function);
    const struct function *target =
        flow_kind_at(flow, site_offset(call)) == INSN_CALL
            ? function_table_find(flows->table, flow_target_at(flow, site_offset(call)))
            : NULL;
    return target && function_is_plt(target) && strcmp(target->name, callee->name) != 0;
}

// Appends the inlined frames, innermost first. False if they stop short of the outermost function.
static bool add_frames(struct context_names *names, struct source_place place)
{
    struct source_keys *source_keys = names->source_keys;
    for (; place.scope && *place.scope->name; place = scope_call_place(place.scope)) {
        vector_push(&names->frames,
                    (struct source_frame){source_keys_name(source_keys, place.scope->name),
                                          source_keys_position(source_keys, place)});
        if (!source_keys_knows_caller(source_keys, place.scope))
            return !place.scope->caller;
    }
    return false;
}

static bool add_call(struct context_names *names, struct site call, const struct function *callee)
{
    struct source_keys *source_keys = names->source_keys;
    if (leaves_the_binary(source_keys->flows, call, callee))
        return false;
    const link_addr_list *jumps =
        source_keys->lines ? NULL : tail_calls_between(&names->tail_calls, call.address, callee);
    for (size_t i = jumps ? jumps->count : 0; i-- > 0;) {
        if (!add_frames(names, source_keys_call_place(source_keys, jumps->items[i])))
            return false;
    }
    return add_frames(names, source_keys_call_place(source_keys, call.address));
}

// Returns how many are left. Short repeats go first, as in llvm-profgen.
static size_t remove_repeats(struct source_frame *frames, size_t count)
{
    for (size_t period = 1; 2 * period <= count; period++) {
        size_t kept = period, matching = 0;
        for (size_t i = period; i < count; i++) {
            const struct source_frame *earlier = &frames[kept - period];
            matching = frames[i].name == earlier->name && frames[i].site == earlier->site
                           ? matching + 1
                           : 0;
            frames[kept++] = frames[i];
            if (matching == period)
                kept -= period, matching = 0;
        }
        count = kept;
    }
    return count;
}

static void measure_by_probes(struct context_names *names, const struct function *function)
{
    const struct probe_table *table = &names->source_keys->probes;
    uint64_t end = function->start.v + function->size;
    // The code up to the next probe is taken to belong to the last one before it.
    for (size_t i = probe_table_from(table, function->start);
         i < table->probes.count && table->probes.items[i].address.v < end; i++) {
        const struct probe *probe = &table->probes.items[i];
        uint64_t next = i + 1 < table->probes.count ? MIN(probe[1].address.v, end) : end;
        u64_map_insert(&names->sizes, (uintptr_t)probe->place.scope)->count +=
            next - probe->address.v;
    }
}

static uint32_t size_of(struct context_names *names, link_addr address, const struct scope *scope)
{
    struct source_keys *source_keys = names->source_keys;
    const struct function *function = function_table_find(source_keys->flows->table, address);
    if (function && !u64_map_insert(&names->measured, (uintptr_t)function)->count++) {
        measure_by_probes(names, function);
        for (uint32_t at = 0; source_keys->lines && at < function->size; at++) {
            link_addr byte = {function->start.v + at};
            u64_map_insert(&names->sizes,
                           (uintptr_t)debug_info_place(source_keys->lines, byte).scope)
                ->count++;
        }
    }
    return (uint32_t)u64_map_insert(&names->sizes, (uintptr_t)scope)->count;
}

static struct record *find_record(struct context_names *names, link_addr address,
                                  const struct scope *scope)
{
    struct source_keys *source_keys = names->source_keys;
    names->frames.count = 0;
    if (!*scope->name)
        return NULL;
    bool leads_on = source_keys_knows_caller(source_keys, scope)
                        ? add_frames(names, scope_call_place(scope))
                        : !scope->caller;
    const struct function *callee = function_table_find(source_keys->flows->table, address);
    for (size_t i = 0; leads_on && i < names->calls.count; i++) {
        leads_on = add_call(names, names->calls.items[i], callee);
        callee = names->calls.items[i].function;
    }
    struct source_frame *frames = names->frames.items;
    for (size_t i = 0, last = names->frames.count - 1; i < names->frames.count / 2; i++) {
        struct source_frame inner = frames[i];
        frames[i] = frames[last - i];
        frames[last - i] = inner;
    }
    struct record *record = &source_keys->profile->root;
    source_key site = 0;
    for (size_t i = 0, count = remove_repeats(frames, names->frames.count); i < count; i++) {
        record = source_profile_callee(source_keys->profile, record, site, frames[i].name);
        site = frames[i].site;
    }
    record = source_profile_callee(source_keys->profile, record, site,
                                   source_keys_name(source_keys, scope->name));
    record->was_inlined |= scope->caller != NULL;
    uint32_t size = size_of(names, address, scope);
    record->size = MAX(record->size, size);
    record->is_written = true;
    record->checksum = scope->checksum;
    return record;
}

struct record *context_names_record(struct context_names *names, link_addr address,
                                    const struct scope *scope)
{
    if (!scope)
        return NULL;
    struct u64_slot *slot = u64_map_insert(&names->records, (uintptr_t)scope);
    if (!slot->pointer)
        slot->pointer = find_record(names, address, scope);
    return slot->pointer;
}

void context_names_deinit(struct context_names *names)
{
    tail_calls_deinit(&names->tail_calls);
    vector_free(&names->calls);
    vector_free(&names->frames);
    u64_map_clear(&names->sizes);
    u64_map_clear(&names->measured);
    u64_map_clear(&names->records);
}
