#include "collector/lookahead/unwinder.h"

#include "aggregator/count/mappings/mapped_files.h"
#include "elf/frames.h"

enum {
    FILE_LIMIT = 64,
    FRAME_LIMIT = 1024,
    LONGEST_CALL = 8, // bytes
};

struct unwound_file {
    uint64_t device, inode; // cannot be reused, as `rules` holds the file open
    struct frame_rules *rules;
    uint64_t last_use;
};

static struct frame_rules *rules_of(struct unwinder *unwinder, pid_t process,
                                    const struct map_event *map)
{
    struct unwound_file *oldest = unwinder->files.items;
    vector_each (file, &unwinder->files) {
        if (file->device == map->device && file->inode == map->inode) {
            file->last_use = ++unwinder->uses;
            return file->rules;
        }
        oldest = file->last_use < oldest->last_use ? file : oldest;
    }
    AUTO(elf_image_cleanup) struct elf_image *image = mapped_files_open(process, map);
    struct unwound_file file = {map->device, map->inode, image ? frame_rules_open(image) : NULL,
                                ++unwinder->uses};
    if (file.rules && unwinder->files.count < FILE_LIMIT) {
        vector_push(&unwinder->files, file);
    } else if (file.rules) {
        frame_rules_close(oldest->rules);
        *oldest = file;
    }
    return file.rules;
}

static struct frame_rule rule_at(struct unwinder *unwinder, const struct layout *layout,
                                 run_addr address)
{
    vector_each (mapping, &layout->maps.mappings) {
        const struct map_event *map = &mapping->map;
        if (address.v - map->start.v >= map->size)
            continue;
        struct frame_rules *rules = rules_of(unwinder, layout->task.process, map);
        if (rules)
            return frame_rules_at(rules, (file_off){address.v - map->start.v + map->offset.v});
    }
    return (struct frame_rule){0};
}

static bool read_stack(const struct piece *piece, uint64_t address, run_addr *value)
{
    uint64_t at = address - piece->registers.stack_pointer.v;
    if (at > piece->stack.count || piece->stack.count - at < sizeof *value)
        return false;
    memcpy(value, piece->stack.items + at, sizeof *value);
    return true;
}

static bool step_out(struct frame_registers *frame, struct frame_rule rule,
                     const struct piece *piece)
{
    run_addr link = frame->link;
    frame->link.v = 0; // only the innermost frame's is known
    run_addr base =
        rule.base == FRAME_BY_FRAME_POINTER ? frame->frame_pointer : frame->stack_pointer;
    uint64_t outer = base.v + (uint64_t)rule.size, saved = outer + (uint64_t)rule.frame_pointer;
    if (rule.base == FRAME_UNKNOWN || outer < frame->stack_pointer.v ||
        (rule.return_address ? outer == frame->stack_pointer.v : !link.v))
        return false;
    // Tables still name the slot after an epilogue has popped it.
    if (rule.frame_pointer && saved >= frame->stack_pointer.v &&
        !read_stack(piece, saved, &frame->frame_pointer))
        return false;
    frame->stack_pointer.v = outer;
    if (rule.return_address && !read_stack(piece, outer + (uint64_t)rule.return_address, &link))
        return false;
    frame->ip.v = link.v & ~frame->signature_bits;
    return true;
}

// PLT stubs have no unwind tables, or need DWARF expressions. But right after a call, the return
// address is in the link register or on top of the stack.
static struct frame_rule rule_after_call(const struct piece *piece)
{
    const struct branch *newest = piece->branches.count ? piece->branches.items : NULL;
    run_addr back = piece->registers.link;
    int32_t pushed = back.v ? 0 : sizeof back;
    bool has_just_called =
        newest && newest->to.v == piece->registers.ip.v &&
        (!pushed || read_stack(piece, piece->registers.stack_pointer.v, &back)) &&
        back.v - newest->from.v - 1 < LONGEST_CALL;
    return has_just_called ? (struct frame_rule){FRAME_BY_STACK_POINTER, pushed, -pushed, 0}
                           : (struct frame_rule){0};
}

struct call_chain unwinder_chain(struct unwinder *unwinder, const struct layout *layout,
                                 const struct piece *piece)
{
    unwinder->chain.count = 0;
    struct frame_registers frame = piece->registers;
    for (bool more = piece->stack.count; more && unwinder->chain.count < FRAME_LIMIT;) {
        // A call that never returns may be the last instruction of its function.
        run_addr within = {frame.ip.v - (unwinder->chain.count > 0)};
        vector_push(&unwinder->chain, frame.ip);
        struct frame_rule rule = rule_at(unwinder, layout, within);
        if (!rule.base && unwinder->chain.count == 1)
            rule = rule_after_call(piece);
        more = step_out(&frame, rule, piece);
    }
    return (struct call_chain){true, true, unwinder->chain.count, unwinder->chain.items};
}

void unwinder_deinit(struct unwinder *unwinder)
{
    vector_each (file, &unwinder->files)
        frame_rules_close(file->rules);
    vector_free(&unwinder->files);
    vector_free(&unwinder->chain);
}
