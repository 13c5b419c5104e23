#include "aggregator/count/context_replay.h"

#include "aggregator/model/match.h"
#include "elf/vmlinux.h"

// A call in the binary being replayed. NO_OFFSET stands for any number of frames in other binaries.
struct replay_frame {
    file_off return_address;
    context_id context; // of the callee
};

// Each binary is replayed by itself, as the code of the others may be unknown.
struct walk {
    struct replay *replay;
    struct binary *binary;
    struct call_sites *sites;
};

static struct elf_image *find_image(const struct replay *replay, const struct binary *binary)
{
    const struct elf_image *named = replay->named;
    if (binary->image)
        return elf_image_copy(binary->image);
    // A match by name is safe: if the binary is another build, its counts are never used.
    if (named) {
        bool may_match = binary_is_kernel_core(binary) || match_is_certain(binary, named) ||
                         match_is_namesake(binary, named->path);
        AUTO(elf_image_cleanup) struct elf_image *image = may_match ? elf_image_copy(named) : NULL;
        AUTO_ERROR struct error *error = image && binary_is_kernel_code(binary)
                                             ? vmlinux_set_origin(image, binary->id.origin)
                                             : NULL;
        return error ? NULL : TAKE(image);
    }
    vector_each (path, &binary->paths) {
        AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(*path);
        if (image && match_is_certain(binary, image))
            return TAKE(image);
    }
    return NULL;
}

static struct call_sites *sites_of(const struct replay *replay, struct binary *binary)
{
    if (!binary->call_sites && !binary->lacks_call_sites) {
        struct elf_image *image = find_image(replay, binary);
        binary->call_sites = image ? call_sites_open(image) : NULL;
        binary->lacks_call_sites = !binary->call_sites;
    }
    return binary->call_sites;
}

static struct replay_frame top(const struct walk *walk)
{
    size_t count = walk->replay->stack.count;
    return count ? walk->replay->stack.items[count - 1]
                 : (struct replay_frame){{NO_OFFSET}, NO_CALLER};
}

static void push(struct walk *walk, struct code_place return_address)
{
    struct replay_frame frame = {{NO_OFFSET}, NO_CALLER};
    if (return_address.binary == walk->binary)
        frame = (struct replay_frame){
            return_address.offset,
            context_tree_enter(&walk->binary->contexts, top(walk).context, return_address.offset)};
    else if (top(walk).return_address.v == NO_OFFSET)
        return;
    vector_push(&walk->replay->stack, frame);
}

static void pop_if(struct walk *walk, uint64_t return_address)
{
    if (walk->replay->stack.count && top(walk).return_address.v == return_address)
        walk->replay->stack.count--;
}

// Keeps the same samples as llvm-profgen: the chain is unreliable in a prologue or an epilogue.
static bool is_trustworthy(const struct walk *walk)
{
    const struct replay *replay = walk->replay;
    if (!replay->frames.count)
        return false;
    struct code_place leaf = replay->frames.items[0];
    return replay->is_exact || leaf.binary != walk->binary ||
           !call_sites_is_between_frames(walk->sites, leaf.offset);
}

// Frame pointers skip the caller of a function that has set up no frame; the branches may show it.
static void restore_skipped_caller(struct walk *walk)
{
    size_t returns = 0;
    vector_each (branch, &walk->replay->branches) {
        if (branch->from.binary != walk->binary || branch->to.binary != walk->binary)
            return;
        struct insn insn = call_sites_decode(walk->sites, branch->from.offset);
        returns += insn.kind == INSN_RETURN;
        if (!insn_is_call(insn.kind) || returns--)
            continue;
        file_off after = {branch->from.offset.v + insn.length};
        if (top(walk).return_address.v != after.v)
            push(walk, (struct code_place){walk->binary, after});
        return;
    }
}

static void undo(struct walk *walk, const struct located_branch *branch)
{
    bool from_inside = branch->from.binary == walk->binary;
    bool to_inside = branch->to.binary == walk->binary;
    bool enters = to_inside && call_sites_is_entry(walk->sites, branch->to.offset);
    struct trace_key call = context_key(NO_CALLER, (file_off){NO_OFFSET}, branch->to.offset);
    if (from_inside) {
        struct insn insn = call_sites_decode(walk->sites, branch->from.offset);
        if (insn.kind == INSN_RETURN) {
            push(walk, branch->to);
            return;
        }
        if (insn_is_call(insn.kind))
            pop_if(walk, branch->from.offset.v + insn.length);
        enters |= to_inside && insn_is_call(insn.kind);
        call = context_key(top(walk).context, branch->from.offset, branch->to.offset);
    } else if (enters) {
        pop_if(walk, NO_OFFSET);
    } else if (to_inside) {
        push(walk, branch->to);
    }
    if (enters)
        trace_table_add(&walk->binary->contexts.calls, call, walk->replay->weight, 0);
}

static void walk_branches(struct walk *walk)
{
    struct replay *replay = walk->replay;
    struct context_tree *tree = &walk->binary->contexts;
    bool counts = walk->sites && is_trustworthy(walk);
    replay->stack.count = 0;
    for (size_t i = replay->frames.count; counts && i > 1; i--)
        push(walk, replay->frames.items[i - 1]);
    if (replay->branches.items[0].to.binary != walk->binary)
        pop_if(walk, NO_OFFSET);
    else if (counts && !replay->is_exact)
        restore_skipped_caller(walk);

    struct code_place end = {0};
    vector_each (branch, &replay->branches) {
        bool has_run = branch->to.binary == walk->binary && end.binary == walk->binary &&
                       end.offset.v >= branch->to.offset.v;
        tree->offered += has_run ? replay->weight : 0;
        if (counts && has_run)
            trace_table_add(&tree->ranges,
                            context_key(top(walk).context, branch->to.offset, end.offset),
                            replay->weight, 0);
        // Branches are missing here, as after a signal, so the callers are no longer known.
        else if (branch > replay->branches.items &&
                 (branch->to.binary == walk->binary || end.binary == walk->binary))
            replay->stack.count = 0;
        if (counts)
            undo(walk, branch);
        end = branch->from;
    }
}

void replay_count(struct replay *replay)
{
    replay->binaries.count = 0;
    const struct binary *last = NULL;
    vector_each (branch, &replay->branches) {
        struct binary *binary = branch->to.binary;
        if (!binary || binary == last)
            continue;
        last = binary;
        bool is_new = true;
        vector_each (seen, &replay->binaries)
            is_new &= *seen != binary;
        if (!is_new)
            continue;
        vector_push(&replay->binaries, binary);
        walk_branches(&(struct walk){replay, binary, sites_of(replay, binary)});
    }
}

void replay_deinit(struct replay *replay)
{
    vector_free(&replay->frames);
    vector_free(&replay->branches);
    vector_free(&replay->stack);
    vector_free(&replay->binaries);
}
